version: "2"
run:
  build-tags: [e2e]
  timeout: 10m
linters:
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errorlint
    - misspell
    - nolintlint
    - unconvert
    - usetesting
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      checks: [all, -QF1008, -ST1003]
    usetesting:
      os-mkdir-temp: false
  exclusions:
    generated: strict
    presets: [std-error-handling]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
