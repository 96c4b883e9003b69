package resourcemanager

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

// world is a cluster with a log and NodeManagers that the test plays.
type world struct {
	*cluster
	t      *testing.T
	stored map[yarn.AppID]*computepb.Application
	hosts  map[string]*fakeNode
}

type fakeNode struct {
	node       *node
	containers map[yarn.ContainerID]*computepb.ContainerStatus
}

func newWorld(t *testing.T, hosts ...string) *world {
	w := &world{t: t, stored: map[yarn.AppID]*computepb.Application{}, hosts: map[string]*fakeNode{}}
	w.cluster = &cluster{term: &computepb.Term{}, now: time.UnixMilli(1_700_000_000_000)}
	w.failOver()
	for _, name := range hosts {
		w.hosts[name] = &fakeNode{containers: map[yarn.ContainerID]*computepb.ContainerStatus{}}
		w.connect(name)
	}
	w.now = w.now.Add(warmUp)
	return w
}

// failOver replaces the leader by one that knows only the log.
func (w *world) failOver() {
	config := &api.DaemonConfig{Admin: "admin", Compute: &api.ComputeSettings{Queues: []*api.Queue{{Name: "main", Capacity: 100, MaxCapacity: 100}}}}
	var records []*computepb.Application
	for _, id := range slices.SortedFunc(maps.Keys(w.stored), yarn.AppID.Compare) {
		records = append(records, w.stored[id])
	}
	w.cluster = newCluster(config, slog.New(slog.DiscardHandler), nextTerm(w.term, w.now), records, w.now)
}

func (w *world) flush() {
	w.schedule()
	for save := w.nextSave(); save != nil; save = w.nextSave() {
		for _, r := range save.Put {
			w.stored[yarn.AppIDOf(r.Submission.ApplicationId)] = r
		}
		for _, id := range save.Remove {
			delete(w.stored, yarn.AppIDOf(id))
		}
		w.saved(save)
		w.schedule()
	}
}

func (w *world) status(host string) *computepb.NodeStatus {
	status := &computepb.NodeStatus{Full: true}
	for _, s := range w.hosts[host].containers {
		status.Containers = append(status.Containers, proto.CloneOf(s))
	}
	return status
}

func (w *world) connect(host string) {
	status := w.status(host)
	status.Registration = &computepb.Registration{
		Id: &yarnpb.NodeIdProto{Host: &host, Port: new(int32(1))}, Name: host, Rack: "/r", Capacity: yarn.Resource(4096, 4),
	}
	w.hosts[host].node, _ = w.register(status)
}

func (w *world) run(host string, t token.Token) yarn.ContainerID {
	var grant yarnpb.ContainerTokenIdentifierProto
	w.must(proto.Unmarshal(t.Identifier, &grant))
	id := yarn.ContainerIDOf(grant.ContainerId)
	w.hosts[host].containers[id] = &computepb.ContainerStatus{Id: grant.ContainerId, Resource: grant.Resource}
	return id
}

// beat has a node report and then obey, and checks its orders, each written as verb attempt.sequence.
func (w *world) beat(host, want string) {
	w.t.Helper()
	n := w.hosts[host]
	w.hear(n.node, w.status(host))
	orders := n.node.order()
	n.node.stream.orders = nil
	var got []string
	note := func(verb string, id yarn.ContainerID) {
		got = append(got, fmt.Sprintf("%s %d.%d", verb, id.Attempt.Number, id.ID&0xffff))
	}
	for _, r := range orders.Start {
		note("start", w.run(host, token.FromProto(r.ContainerToken)))
	}
	for _, o := range orders.Stop {
		note("stop", yarn.ContainerIDOf(o.Id))
		n.containers[yarn.ContainerIDOf(o.Id)].Exit = o.Exit
	}
	for _, id := range orders.Forget {
		note("forget", yarn.ContainerIDOf(id))
		delete(n.containers, yarn.ContainerIDOf(id))
	}
	slices.Sort(got)
	w.expect("orders for "+host, strings.Join(slices.Compact(got), ", "), want)
	w.hear(n.node, w.status(host))
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) expect(what, got, want string) {
	w.t.Helper()
	if got != want {
		w.t.Fatalf("%s: got %q, want %q", what, got, want)
	}
}

func (w *world) submission() *yarnpb.ApplicationSubmissionContextProto {
	return &yarnpb.ApplicationSubmissionContextProto{
		ApplicationId: w.newApplication().Proto(), Resource: yarn.Resource(1024, 1),
		AmContainerSpec: &yarnpb.ContainerLaunchContextProto{Command: []string{"true"}},
	}
}

// begin runs an application with its master on a and one task on b.
func (w *world) begin() (yarn.AttemptID, yarn.ContainerID) {
	a, err := w.submit("ann", w.submission())
	w.must(err)
	w.schedule()
	w.beat("a", "") // not before it is saved
	w.flush()
	w.beat("a", "start 1.1")
	id := a.attempt.id
	w.join(id)
	granted := w.call(id, &yarnpb.AllocateRequestProto{Ask: ask(1024)}).AllocatedContainers[0]
	task := w.run(granted.GetHostName(), token.FromProto(granted.ContainerToken))
	w.beat("b", "")
	return id, task
}

func (w *world) join(id yarn.AttemptID) {
	_, err := w.registerMaster(id, &yarnpb.RegisterApplicationMasterRequestProto{})
	w.must(err)
	w.flush()
}

func ask(memory int64) []*yarnpb.ResourceRequestProto {
	return []*yarnpb.ResourceRequestProto{{ResourceName: new("*"), NumContainers: new(int32(1)), Capability: yarn.Resource(memory, 1)}}
}

func (w *world) call(id yarn.AttemptID, r *yarnpb.AllocateRequestProto) *yarnpb.AllocateResponseProto {
	w.t.Helper()
	r.ResponseId = w.apps[id.App].attempt.last.ResponseId
	response, err := w.allocate(id, r)
	w.must(err)
	return response
}

func (w *world) state(id yarn.AppID) string {
	r := w.report(w.apps[id])
	return strings.TrimSpace(fmt.Sprintf("%v %d %s", r.GetYarnApplicationState(), r.AppResource_Usage.GetNumUsedContainers(), r.GetDiagnostics()))
}

func (w *world) exit(host string, id yarn.ContainerID, status int32) {
	w.hosts[host].containers[id].Exit = &computepb.ContainerExit{Status: status, Diagnostics: fmt.Sprint("exit ", status)}
}

func TestFailoverKeepsContainers(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, task := w.begin()
	w.failOver()
	_, err := w.allocate(id, &yarnpb.AllocateRequestProto{})
	w.expect("allocate", rpc.ClassOf(err), rpc.MasterNotRegistered)
	for _, host := range []string{"a", "b"} {
		w.connect(host)
		w.flush()
		w.beat(host, "")
	}
	w.expect("state", w.state(id.App), "RUNNING 2")
	w.join(id)
	next := w.call(id, &yarnpb.AllocateRequestProto{Ask: ask(1024), Release: []*yarnpb.ContainerIdProto{task.Proto()}})
	w.expect("the new epoch", yarn.ContainerIDOf(next.AllocatedContainers[0].Id).String(), "container_e02_1700000000000_0001_01_000001")
	w.beat("b", "stop 1.2")
}

func TestAnExitIsKeptUntilTheMasterHasIt(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, task := w.begin()
	w.exit("b", task, 3)
	w.beat("b", "")
	first := w.call(id, &yarnpb.AllocateRequestProto{})
	again, err := w.allocate(id, &yarnpb.AllocateRequestProto{ResponseId: new(first.GetResponseId() - 1)})
	w.must(err)
	if len(first.CompletedContainerStatuses) != 1 || !proto.Equal(first, again) {
		t.Fatalf("a call and its retry got %v and %v", first, again)
	}
	w.beat("b", "")

	w.failOver()
	w.connect("a")
	w.connect("b")
	w.join(id)
	w.expect("after a failover", w.call(id, &yarnpb.AllocateRequestProto{}).CompletedContainerStatuses[0].GetDiagnostics(), "exit 3")
	w.call(id, &yarnpb.AllocateRequestProto{})
	w.beat("b", "forget 1.2")
}

func TestAFullDiskCostsOneAttempt(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, _ := w.begin()
	fill := func(host string) {
		w.exit(host, masterOf(w.stored[id.App]), yarn.ExitDisksFailed)
		status := w.status(host)
		status.Full, status.Trouble = false, "the disk is full"
		w.hear(w.hosts[host].node, status)
		w.flush()
	}
	fill("a")
	w.beat("b", "start 2.1, stop 1.2")
	fill("b")
	w.expect("state", w.report(w.apps[id.App]).GetYarnApplicationState().String(), "FAILED")
}

func TestMasterIsStartedAgainUpToItsLimit(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, _ := w.begin()
	w.exit("a", masterOf(w.stored[id.App]), 137)
	w.beat("a", "")
	w.beat("b", "") // not before it is saved
	w.flush()
	w.beat("b", "start 2.1, stop 1.2") // though a is emptier
	w.beat("a", "forget 1.1")
	_, err := w.allocate(id, &yarnpb.AllocateRequestProto{})
	w.expect("the old attempt", rpc.ClassOf(err), rpc.AttemptNotFound)

	w.exit("b", masterOf(w.stored[id.App]), 1)
	w.beat("b", "forget 1.2")
	w.flush()
	w.expect("state", w.state(id.App), "FAILED 0 attempt 2 failed: its ApplicationMaster on b ended: exit 1")
	w.expect("in use", w.scheduler.Queue("").Used().String(), "0 MiB and 0 cores")
	if w.stored[id.App].Submission.AmContainerSpec != nil {
		t.Error("the log keeps the user's tokens")
	}
}

func TestLostNodeIsNotTheJobsFault(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, _ := w.begin()
	w.now = w.now.Add(deadAfter + time.Second)
	w.beat("b", "")
	w.tick()
	w.flush()
	w.beat("b", "start 2.1, stop 1.2")
	w.expect("failures", fmt.Sprint(w.stored[id.App].Failures), "0")
	w.connect("a")
	w.beat("a", "stop 1.1")
}

func TestLostStartOrderIsNoticed(t *testing.T) {
	w := newWorld(t, "a")
	_, err := w.submit("ann", w.submission())
	w.must(err)
	w.flush()
	w.failOver()
	w.connect("a")
	w.flush()
	w.beat("a", "start 2.1")
}

func TestKillAndFinish(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, _ := w.begin()
	_, err := w.kill("bob", id.App, "")
	w.expect("another user", rpc.ClassOf(err), rpc.AccessControl)
	_, err = w.kill("admin", id.App, "")
	w.must(err)
	w.flush()
	w.expect("state", w.state(id.App), "KILLED 0 killed by admin")
	w.expect("progress", fmt.Sprint(w.report(w.apps[id.App]).GetProgress()), "0")
	w.beat("a", "stop 1.1")
	w.beat("b", "stop 1.2")

	w = newWorld(t, "a", "b")
	id, _ = w.begin()
	for range 2 {
		_, err = w.finishMaster(id, &yarnpb.FinishApplicationMasterRequestProto{})
		w.must(err)
		w.flush()
	}
	w.beat("b", "stop 1.2")
	w.beat("a", "")
	w.now = w.now.Add(finishGrace)
	w.beat("a", "stop 1.1")
}

func TestRefusals(t *testing.T) {
	w := newWorld(t, "a", "b")
	id, _ := w.begin()
	for want, edit := range map[string]func(*yarnpb.ApplicationSubmissionContextProto){
		"fits on no node":                      func(s *yarnpb.ApplicationSubmissionContextProto) { s.Resource = yarn.Resource(1<<62, 1) },
		`no queue "etl"; the cluster has main`: func(s *yarnpb.ApplicationSubmissionContextProto) { s.Queue = new("etl") },
		"not an id from":                       func(s *yarnpb.ApplicationSubmissionContextProto) { *s.ApplicationId.Id += 5 },
		"belongs to ann":                       func(s *yarnpb.ApplicationSubmissionContextProto) { s.ApplicationId = id.App.Proto() },
		"application's tokens":                 func(s *yarnpb.ApplicationSubmissionContextProto) { s.AmContainerSpec.Tokens = []byte("x") },
	} {
		s := w.submission()
		edit(s)
		if _, err := w.submit("bob", s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	_, err := w.allocate(id, &yarnpb.AllocateRequestProto{ResponseId: new(int32(1)), Ask: ask(4097)})
	w.expect("an ask that never fits", rpc.ClassOf(err), rpc.InvalidResourceRequest)

	s := w.submission()
	s.Resource = yarn.Resource(3072, 4)
	a, err := w.submit("bob", s)
	w.must(err)
	w.flush()
	w.expect("waiting", w.state(a.id),
		"ACCEPTED 0 waiting for its ApplicationMaster's container of 3072 MiB and 4 cores: ApplicationMasters already hold their half of the cluster")
}

func TestFinishedApplicationsAreBounded(t *testing.T) {
	w := newWorld(t, "a")
	for range keptFinished + 50 {
		a, err := w.submit("ann", w.submission())
		w.must(err)
		w.flush()
		_, err = w.kill("ann", a.id, "")
		w.must(err)
		w.flush()
	}
	if len(w.stored) != keptFinished+1 || len(w.apps) != len(w.stored) {
		t.Errorf("%d are stored and %d in memory", len(w.stored), len(w.apps))
	}
}

func TestTokensExpireAndKeepTheirKind(t *testing.T) {
	now, id := time.Now(), yarn.AttemptID{App: yarn.AppID{Timestamp: 5, Sequence: 6}, Number: 7}
	term := nextTerm(&computepb.Term{}, now)
	if b, err := readBearer(masterToken(term, id).Identifier, now); err != nil || b.kind != token.KindAMRM || b.attempt != id {
		t.Errorf("an ApplicationMaster's token reads as %v, %v", b, err)
	}
	user := issue(term.ClientKeys[0], token.KindRM, "", &yarnpb.YARNDelegationTokenIdentifierProto{Owner: new("ann"), MaxDate: new(now.UnixMilli() + 1)})
	if b, err := readBearer(user.Identifier, now); err != nil || b.kind != token.KindRM || b.user != "ann" {
		t.Errorf("a user's token reads as %v, %v", b, err)
	}
	if _, err := readBearer(user.Identifier, now.Add(time.Second)); rpc.ClassOf(err) != rpc.InvalidToken {
		t.Errorf("an expired token gave %v", err)
	}
}
