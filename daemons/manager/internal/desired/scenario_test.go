package desired

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
)

var rewrite = flag.Bool("rewrite", false, "store each scenario's output as the one expected")

// world is a manager's state, and agents that obey it at once.
type world struct {
	*testing.T
	state      *State
	deployment *api.Deployment
	reported   map[string]*api.RoleStatus
	down       string // a host
	operations uint64
}

// newWorld has masters on a, b and c, of which a leads, and a service on b.
func newWorld(t *testing.T) *world {
	spec := &api.Spec{Name: "c", Storage: &api.StorageSettings{Replication: 3}, Services: []*api.Service{{Name: "web"}}}
	for _, name := range []string{"a", "b", "c"} {
		spec.Hosts = append(spec.Hosts, &api.Host{Name: name, Address: name, Roles: api.BuiltinRoles()[1:]})
	}
	spec.Hosts[1].Roles = append(spec.Hosts[1].Roles, "web")
	return &world{T: t, state: &State{}, deployment: &api.Deployment{Spec: spec}, reported: map[string]*api.RoleStatus{}}
}

func (w *world) observed(role, host string) *api.RoleStatus {
	if host == w.down {
		return nil
	}
	return w.reported[key(role, host)]
}

// commit applies a command twice, as a proposer that lost its answer does.
func (w *world) commit(kind isCommand_Kind) {
	w.Helper()
	command := &Command{Kind: kind}
	before, sent := proto.CloneOf(w.state), proto.CloneOf(command)
	once, err := w.state.Apply(command)
	if err != nil || !proto.Equal(before, w.state) || !proto.Equal(sent, command) {
		w.Fatalf("%v was refused (%v), or changed what it was given", command, err)
	}
	if twice, err := once.Apply(command); err != nil || !proto.Equal(once, twice) {
		w.Fatalf("%v had a second effect (%v)", command, err)
	}
	w.state = once
}

// obey replaces the processes whose orders are new.
func (w *world) obey() {
	for _, host := range w.state.Spec().Hosts {
		for _, order := range w.state.Orders(host).Roles {
			role := order.Config.Role
			if old := w.reported[key(role, host.Name)]; old != nil && old.Generation == order.Generation {
				continue
			}
			status := &api.RoleStatus{State: api.RoleState_ROLE_STATE_STOPPED, Generation: order.Generation}
			if order.Run {
				status.State, status.Pid, status.Health = api.RoleState_ROLE_STATE_RUNNING, 1, &api.DaemonHealth{Leader: api.IsMaster(role) && host.Name == "a"}
				status.ConfigDigest, status.Binary = order.Config.Digest(), host.Binary
			}
			w.reported[key(role, host.Name)] = status
		}
	}
}

// run carries out the steps and returns their titles.
func (w *world) run(plan []*api.Step, deployment *api.Deployment) (titles []string) {
	w.operations++
	op := &api.Operation{Id: w.operations, Steps: plan, State: api.OperationState_OPERATION_STATE_RUNNING}
	w.commit(&Command_Begin{&Begin{Operation: op, Deployment: deployment}})
	for i, step := range plan {
		w.commit(&Command_Order{&Order{Operation: op.Id, Step: uint32(i)}})
		w.obey()
		for _, host := range step.Hosts {
			if waiting, err := w.state.Blocker(step, host, w.reported[key(step.Role, host)]); waiting != "" || err != nil {
				w.Fatalf("%s: %s %v", step.Title(), waiting, err)
			}
		}
		titles = append(titles, step.Title())
	}
	w.commit(&Command_Progress{&Progress{Operation: op.Id, Done: uint32(len(plan)), State: api.OperationState_OPERATION_STATE_DONE}})
	return titles
}

func (w *world) do(line string) []string {
	words, spec := append(strings.Fields(line), "", ""), w.deployment.Spec
	switch words[0] {
	case "apply":
		w.deployment.Revision = w.state.Deployment.GetRevision()
		titles := w.run(w.state.PlanDeployment(w.deployment, w.observed), w.deployment)
		if again := w.state.PlanDeployment(w.deployment, w.observed); len(again) > 0 {
			w.Errorf("a second plan has %v", again)
		}
		return titles
	case "add":
		spec.Hosts = append(spec.Hosts, &api.Host{Name: words[1], Roles: []string{api.DataNode}})
	case "rack":
		spec.Host(words[1]).Rack = words[2]
	case "binary":
		spec.Host(words[1]).Binary = words[2]
	case "crash":
		status := w.reported[key(words[1], words[2])]
		status.State, status.Pid = api.RoleState_ROLE_STATE_FAILED, 0
	case "down":
		w.down = words[1]
	default:
		action := api.Action(api.Action_value["ACTION_"+strings.ToUpper(words[0])])
		plan, err := w.state.Plan(&api.OperateRequest{Action: action, Target: words[1], Host: words[2]}, w.observed)
		if err != nil {
			return []string{"refused: " + err.Error()}
		}
		return w.run(plan, nil)
	}
	return nil
}

// A scenario is commands, each followed by its indented output.
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txt")
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			w := newWorld(t)
			var got strings.Builder
			for line := range strings.Lines(string(want)) {
				if line[0] == ' ' {
					continue
				}
				if got.WriteString(line); line[0] != '#' && line != "\n" {
					for _, output := range w.do(line) {
						fmt.Fprintln(&got, " ", output)
					}
				}
			}
			if *rewrite {
				if err := os.WriteFile(path, []byte(got.String()), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(string(want), got.String()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestStrayCommandsChangeNothing(t *testing.T) {
	w := newWorld(t)
	w.do("apply")
	ignored := func(kinds ...isCommand_Kind) {
		t.Helper()
		for _, kind := range kinds {
			before := w.state
			if w.commit(kind); !proto.Equal(before, w.state) {
				t.Errorf("%v had an effect", kind)
			}
		}
	}
	refused := func(command *Command, want string) {
		t.Helper()
		if _, err := w.state.Apply(command); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	const running = api.OperationState_OPERATION_STATE_RUNNING
	w.commit(&Command_Found{&Found{Role: api.NameNode, Replica: "first"}})
	ignored(&Command_Found{&Found{Role: api.NameNode, Replica: "second"}},
		&Command_Order{&Order{Step: w.state.Ordered}}, &Command_Progress{&Progress{}}, &Command_Progress{&Progress{Operation: 1, State: running}})
	refused(&Command{}, ErrUnknownCommand.Error())
	refused(&Command{Kind: &Command_Begin{&Begin{Operation: &api.Operation{Id: 2}, Deployment: w.deployment}}}, "plan again")

	w.commit(&Command_Begin{&Begin{Operation: &api.Operation{Id: 2, State: running, Done: 1}}})
	ignored(&Command_Order{&Order{Operation: 2}}, &Command_Order{&Order{Operation: 1}}, &Command_Progress{&Progress{Operation: 2, State: running}})
	refused(&Command{Kind: &Command_Begin{&Begin{Operation: &api.Operation{Id: 3}}}}, "under way")
}

func TestOnlyARestartReplacesAProcess(t *testing.T) {
	w := newWorld(t)
	for _, step := range []struct {
		command               string
		generation, restarted uint64
	}{{"apply", 1, 0}, {"start datanode", 2, 0}, {"restart datanode", 3, 3}, {"start datanode", 4, 3}} {
		w.do(step.command)
		if got := w.state.Instance(api.DataNode, "a"); got.Generation != step.generation || got.Restarted != step.restarted {
			t.Errorf("after %s: %v", step.command, got)
		}
	}
}

func TestBlocker(t *testing.T) {
	const running, failed = api.RoleState_ROLE_STATE_RUNNING, api.RoleState_ROLE_STATE_FAILED
	waits := &api.DaemonHealth{WaitingFor: "a NameNode"}
	for _, c := range []struct {
		after  string
		status *api.RoleStatus
		want   string
	}{
		{"apply", nil, "datanode on a has not carried out the order"},
		{"restart datanode", &api.RoleStatus{Generation: 1, State: running}, "datanode on a has not carried out the order"},
		{"stop datanode", &api.RoleStatus{Generation: 2, State: running}, "datanode on a has not stopped"},
		{"apply", &api.RoleStatus{Generation: 1, State: failed, Failures: 1}, "datanode on a is starting"},
		{"apply", &api.RoleStatus{Generation: 1, State: failed, Failures: 2, LastExit: &api.Exit{Reason: "port busy"}}, "failure: datanode on a keeps failing: port busy"},
		{"apply", &api.RoleStatus{Generation: 1, State: running, Health: waits}, "datanode on a waits for a NameNode"},
		{"stop namenode", &api.RoleStatus{Generation: 1, State: running, Health: waits}, ""},
	} {
		w := newWorld(t)
		w.do("apply")
		w.do(c.after)
		got, err := w.state.Blocker(&api.Step{Role: api.DataNode}, "a", c.status)
		if err != nil {
			got = "failure: " + err.Error()
		}
		if got != c.want {
			t.Errorf("%v after %s: got %q, want %q", c.status, c.after, got, c.want)
		}
	}
}
