package install

import (
	"strings"
	"testing"

	"github.com/howdah-project/howdah/internal/api"
)

func TestUnitText(t *testing.T) {
	u, _ := findUnit(&api.Enrolment{ClusterName: "prod", HostName: "w1", HostId: "0123456789abcdef"}, false)
	if u.name != "howdah-prod-w1-01234567.service" {
		t.Errorf("the unit is called %s", u.name)
	}
	const quoted = `/it's \"a\" \\ 5%% $$HOME` // see "Command lines" in systemd.service(5)
	for user, target := range map[bool]string{false: "multi-user.target", true: "default.target"} {
		u.user = user
		text := u.text(`/it's "a" \ 5% $HOME`)
		for _, line := range []string{
			`ExecStart=/bin/sh -c 'exec "$$0" agent "$$1"' "` + quoted + `/howdah" "` + quoted + `"`,
			"KillMode=process", "Delegate=yes", "Restart=always", "OOMPolicy=continue", "WantedBy=" + target,
		} {
			if !strings.Contains(text, "\n"+line+"\n") {
				t.Errorf("no line %s in:\n%s", line, text)
			}
		}
	}
}
