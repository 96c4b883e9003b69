// Package fsshelltest reads transcripts of the file system shell, so that the
// same one can be played to howdah fs and to Hadoop's own shell.
//
// A transcript has a line "$ ARGS" for each command, then what it printed to
// standard output, what it printed to standard error, and "[exit N]" unless N
// is 0. The package has no state and takes no locks.
package fsshelltest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// Commands returns a transcript's command lines.
func Commands(transcript string) (lines []string) {
	for line := range strings.Lines(transcript) {
		if command, ok := strings.CutPrefix(line, "$ "); ok {
			lines = append(lines, strings.TrimSpace(command))
		}
	}
	return lines
}

// Entry returns a command's part of a transcript. It masks times, leaves out the
// usage text, which names the program, and sorts the errors, whose order depends
// on the local file system.
func Entry(command, stdout, stderr string, exit int) string {
	stderr, _, _ = strings.Cut(stderr, "Usage: ")
	text := regexp.MustCompile(`\d{4}-\d\d-\d\d \d\d:\d\d`).ReplaceAllString(stdout, "TIME") + strings.Join(slices.Sorted(strings.Lines(stderr)), "")
	if exit != 0 {
		text += fmt.Sprintf("[exit %d]\n", exit)
	}
	return "$ " + command + "\n" + text
}

// LocalFiles returns a new folder with the files that transcripts refer to.
func LocalFiles(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"small": []byte("hello\n"), "big": bytes.Repeat([]byte("0123456789"), 123_456),
		"tree/a.txt": []byte("a\n"), "tree/b.txt": []byte("bb\n"), "tree/in/c.txt": []byte("ccc\n"),
	} {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, content, 0o644); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}
