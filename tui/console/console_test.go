package console

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/howdah-project/howdah/internal/api"
)

// fake is a cluster that records the operations that it is told to carry out.
type fake struct {
	operations []string
	watch      func(ctx context.Context, more func(*api.Status) bool) error
}

func (f *fake) Watch(ctx context.Context, more func(*api.Status) bool) error {
	return f.watch(ctx, more)
}

func (f *fake) Operate(_ context.Context, action api.Action, target, host string, dryRun bool) (*api.Operation, error) {
	op := &api.Operation{Id: 1, Action: action, Target: target, Host: host, Steps: slices.Repeat([]*api.Step{{Action: action, Role: target}}, 9)}
	if !dryRun {
		f.operations = append(f.operations, op.Title())
	}
	return op, nil
}

func (f *fake) RunSample(context.Context) error { return errors.New("no room") }

func healthy(hosts int) *api.Status {
	const up = api.Liveness_LIVENESS_UP
	s := &api.Status{
		Healthy: true, Replication: 3, Services: (&api.Spec{Services: []*api.Service{{Name: "web"}}}).ServiceRoles(),
		Storage: &api.StorageReport{Blocks: 9, BlocksByReplicas: []uint64{0, 1, 0, 7, 0, 1}},
		Compute: &api.ComputeReport{Queues: []*api.QueueReport{{Name: "default"}}, Jobs: []*api.JobReport{
			{Id: "application_1_0002", Name: "単語を数える", State: api.JobState_JOB_STATE_RUNNING, Map: &api.PhaseProgress{Tasks: 4, Done: 1, Progress: 0.3}},
			{Id: "application_1_0001", Name: "spark", State: api.JobState_JOB_STATE_FAILED, Diagnostics: strings.Repeat("why\tnot\n", 9)},
		}},
	}
	for i := range hosts {
		h := &api.HostStatus{Name: fmt.Sprint("host", i+1), Liveness: up, Metrics: &api.HostMetrics{CpuPercent: 40, Disks: []*api.Disk{{}}}}
		for _, role := range api.BuiltinRoles()[1:] {
			if i < 3 || !api.IsMaster(role) {
				h.Roles = append(h.Roles, &api.RoleStatus{Name: role, State: api.RoleState_ROLE_STATE_RUNNING, Pid: 7, Health: &api.DaemonHealth{Leader: i == 0 && api.IsMaster(role)}})
			}
		}
		s.Hosts = append(s.Hosts, h)
		s.Storage.Datanodes = append(s.Storage.Datanodes, &api.DataNodeReport{Host: h.Name, Liveness: up})
		s.Compute.Nodes = append(s.Compute.Nodes, &api.NodeReport{Host: h.Name, Liveness: up, Containers: []*api.ContainerReport{{Id: "container_1"}}})
	}
	return s
}

func broken() *api.Status {
	s := healthy(4)
	s.Healthy, s.Storage.Missing, s.Storage.SafeMode = false, 2, "waiting"
	s.Hosts[3].Liveness, s.Hosts[3].Metrics = api.Liveness_LIVENESS_DEAD, nil
	s.Hosts[0].Roles[1] = &api.RoleStatus{Name: api.NameNode, State: api.RoleState_ROLE_STATE_FAILED, LastExit: &api.Exit{Reason: "disk gone"}}
	s.Hosts[0].Roles[2].Health.WaitingFor = "a NameNode"
	s.Hosts[0].Roles[3].Restarts, s.Hosts[0].Roles[3].Health, s.Hosts[0].Roles[3].LastExit = 1, nil, &api.Exit{}
	s.Operations = []*api.Operation{{State: api.OperationState_OPERATION_STATE_RUNNING}}
	for range 20 {
		s.Alerts = append(s.Alerts, &api.Alert{Severity: api.Severity_SEVERITY_CRITICAL, Message: "host4 is dead"})
	}
	return s
}

// operator drives a model as Bubble Tea would, but runs commands at once.
type operator struct {
	*testing.T
	*model
	cluster *fake
}

func newOperator(t *testing.T, status *api.Status) operator {
	cluster := &fake{}
	o := operator{t, newModel(t.Context(), "prod", cluster), cluster}
	o.Update(tea.WindowSizeMsg{Width: 120, Height: 40})
	o.receive(status)
	return o
}

func (o operator) receive(status *api.Status) { o.Update(reading{status: status, at: time.Now()}) }

func (o operator) keys(names string) {
	named := map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "right": tea.KeyRight}
	for name := range strings.FieldsSeq(names) {
		press := tea.KeyPressMsg{Code: named[name]}
		if press.Code == 0 {
			press = tea.KeyPressMsg{Code: rune(name[0]), Text: name}
		}
		if _, command := o.Update(press); command != nil {
			o.Update(command())
		}
	}
}

func (o operator) sees(texts ...string) {
	o.Helper()
	screen := ansi.Strip(o.View().Content)
	for _, text := range texts {
		if !strings.Contains(strings.Join(strings.Fields(screen), " "), text) {
			o.Fatalf("no %q on the screen:\n%s", text, screen)
		}
	}
}

// tour visits every screen, the help and a dialog.
var tour = []string{"1", "2", "G", "4 G", "5 G", "6", "G", "?", "esc 3", "enter j j enter", "G", "x"}

func TestEveryScreenFitsEveryTerminal(t *testing.T) {
	noReports := broken()
	noReports.Storage, noReports.Compute = nil, nil
	for name, status := range map[string]*api.Status{
		"none": nil, "empty": {}, "healthy": healthy(4), "broken": broken(), "no reports": noReports, "large": healthy(1000),
	} {
		o := newOperator(t, status)
		for _, keys := range tour {
			o.keys(keys)
			for _, size := range [][2]int{{0, 0}, {1, 1}, {2, 30}, {3, 6}, {9, 12}, {80, 0}, {41, 7}, {80, 24}, {250, 70}} {
				o.Update(tea.WindowSizeMsg{Width: size[0], Height: size[1]})
				lines := o.frame()
				if len(lines) != size[1] || slices.ContainsFunc(lines, func(l string) bool { return ansi.StringWidth(l) > size[0] || strings.Contains(l, "\n") }) {
					t.Fatalf("%s, after %q, at %v:\n%s", name, keys, size, strings.Join(lines, "\n"))
				}
			}
		}
	}
}

// taint appends to every string in a message.
func taint(m protoreflect.Message, suffix string) {
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case field.IsList():
			for list, j := m.Get(field).List(), 0; j < list.Len(); j++ {
				if field.Kind() == protoreflect.StringKind {
					list.Set(j, protoreflect.ValueOfString(list.Get(j).String()+suffix))
				} else if field.Message() != nil {
					taint(list.Get(j).Message(), suffix)
				}
			}
		case field.Kind() == protoreflect.StringKind && (m.Has(field) || field.Name() != "waiting_for"):
			m.Set(field, protoreflect.ValueOfString(m.Get(field).String()+suffix))
		case field.Message() != nil && m.Has(field):
			taint(m.Get(field).Message(), suffix)
		}
	}
}

func TestControlSequencesAreShownAsText(t *testing.T) {
	const clear = "\r\x1b[2J\a"
	status := broken()
	taint(status.ProtoReflect(), clear)
	o := newOperator(t, status)
	o.name += clear
	o.Update(tea.WindowSizeMsg{Width: 250, Height: 70})
	for _, keys := range tour {
		o.keys(keys)
		for _, line := range o.frame() {
			if strings.Contains(line, "\x1b[2") || strings.ContainsFunc(line, func(r rune) bool { return r != ansi.ESC && unicode.IsControl(r) }) {
				t.Fatalf("after %q: %q", keys, line)
			}
		}
	}
	o.sees(`Stop web\r\x1b[2J\a in cluster prod\r\x1b[2J\a?`)
}

func TestScreensSayWhatIsWrong(t *testing.T) {
	o := newOperator(t, broken())
	o.sees("✖ not healthy", "20 alerts 3/4 hosts up", "host4 is dead")
	for _, c := range [][2]string{{"2", "host4 ✖ dead never"}, {"3", "host1 ✖ failed 0 disk gone"}, {"4", "2 missing"}, {"6", "1/4"}, {"w", "The sample job failed: no room"}} {
		o.keys(c[0])
		o.sees(c[1])
	}
	o.receive(&api.Status{})
	o.keys("1")
	o.sees("no ResourceManager answers")
}

func TestDialogDefaultsToCancel(t *testing.T) {
	for keys, want := range map[string]string{"enter": "", "esc": "", "q": "", "right right enter": "", "right enter": "stop storage", "y": "stop storage"} {
		o := newOperator(t, healthy(4))
		o.keys("3 j x")
		o.sees("Stop storage in cluster prod?", "▸ Cancel")
		o.keys(keys)
		if got := strings.Join(o.cluster.operations, ","); got != want || o.dialog != nil {
			t.Errorf("%s: carried out %q, want %q; dialog: %v", keys, got, want, o.dialog)
		}
	}
}

func TestDialogKeepsItsTarget(t *testing.T) {
	o := newOperator(t, broken())
	o.keys("3 j j j r")
	o.receive(healthy(4)) // the failed instance leaves the list
	o.Update(&dialog{plan: &api.Operation{Action: api.Action_ACTION_STOP, Target: api.All}})
	o.keys("j x y")
	if want := []string{"restart namenode on host1"}; !slices.Equal(o.cluster.operations, want) {
		t.Errorf("carried out %q, want %q", o.cluster.operations, want)
	}
	o.receive(&api.Status{Operations: []*api.Operation{{Id: 1, Action: api.Action_ACTION_RESTART, Target: api.NameNode, State: api.OperationState_OPERATION_STATE_FAILED, Detail: "port busy"}}})
	o.sees("Failed: restart namenode: port busy")
}

func TestCursorFollowsItsItem(t *testing.T) {
	status := healthy(4)
	o := newOperator(t, status)
	o.keys("2 j 4 2")
	status = proto.CloneOf(status)
	slices.Reverse(status.Hosts)
	o.receive(status)
	o.sees("▸ host2")
}

func TestOldDataIsMarked(t *testing.T) {
	o := newOperator(t, nil)
	o.sees("connecting")
	o.Update(reading{status: healthy(4), at: time.Now().Add(-time.Hour), err: errors.New("no manager leads")})
	o.sees("no contact: this is 1h00m old", "Reconnecting: no manager leads")
	o.Update(reading{status: healthy(4), at: time.Now().Add(time.Hour)})
	o.sees("● healthy")
}

func TestRunWatchesAgainAfterAnOutage(t *testing.T) {
	input, keyboard := io.Pipe()
	defer keyboard.Close()
	watches := 0
	cluster := &fake{watch: func(ctx context.Context, more func(*api.Status) bool) error {
		if watches++; watches == 1 {
			return errors.New("no manager leads")
		}
		more(healthy(1))
		_, err := io.WriteString(keyboard, "q")
		<-ctx.Done()
		return err
	}}
	if err := Run(t.Context(), "prod", cluster, tea.WithInput(input), tea.WithOutput(io.Discard)); err != nil || watches != 2 {
		t.Errorf("got %v after %d watches", err, watches)
	}
}
