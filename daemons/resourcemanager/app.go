package resourcemanager

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/token"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	defaultAttempts = 2 // as in Hadoop
	maxAttempts     = 10
	maxSubmission   = 4 << 20
	maxName         = 1 << 10
	maxDiagnostics  = 16 << 10
	maxStatus       = 64 << 10
)

type app struct {
	id     yarn.AppID
	record *computepb.Application
	// saved is what the log has, or nil. It is replaced and never changed.
	saved *computepb.Application
	// The changes to record: all, those handed to the log, and those in it.
	edits, savingEdits, savedEdits uint64

	share   *scheduler.App // nil if it ended before this term
	attempt *attempt       // nil once record has an outcome
	// leftovers are the containers of attempts whose end is not saved yet.
	leftovers []*container

	version uint64
	changed signal
}

// attempt is what a leader knows of an ApplicationMaster beyond its record.
type attempt struct {
	id         yarn.AttemptID
	master     *container // nil until it is granted or, after a failover, reported
	launched   bool
	heard      time.Time
	containers map[yarn.ContainerID]*container // those that have not ended
	granted    int64

	// last is the latest answer to allocate, and nil until the ApplicationMaster
	// has registered with this leader.
	last *yarnpb.AllocateResponseProto
	// New and ended containers for the next answer, and ended ones in the last.
	fresh, ended, told []*container
	// released holds containers of earlier epochs that no node has reported yet.
	released   map[yarn.ContainerID]bool
	nodeTokens map[*node]bool

	progress  float32
	mapreduce *yarnpb.MapReduceStatus
}

func (a *app) touch() {
	a.version++
	a.changed.raise()
}

func masterSize(s *yarnpb.ApplicationSubmissionContextProto) scheduler.Resources {
	if s.Resource == nil && len(s.AmContainerResourceRequest) > 0 {
		return sizeOf(s.AmContainerResourceRequest[0].Capability)
	}
	return sizeOf(s.Resource)
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

func (c *cluster) newApplication() yarn.AppID {
	c.lastSequence++
	return yarn.AppID{Timestamp: c.term.Timestamp, Sequence: c.lastSequence}
}

// find returns an application that its submitter knows to exist.
func (c *cluster) find(id yarn.AppID) (*app, error) {
	if a := c.apps[id]; a != nil && a.saved != nil {
		return a, nil
	}
	return nil, rpc.Errorf(rpc.ApplicationNotFound, "there is no job %v", id)
}

// submit is safe to repeat.
func (c *cluster) submit(user string, s *yarnpb.ApplicationSubmissionContextProto) (*app, error) {
	id := yarn.AppIDOf(s.GetApplicationId())
	if a := c.apps[id]; a != nil {
		if a.record.User != user {
			return nil, rpc.Errorf(rpc.AccessControl, "%v belongs to %s", id, a.record.User)
		}
		return a, nil
	}
	if err := c.checkSubmission(id, s); err != nil {
		return nil, err
	}
	s.Queue = new(c.scheduler.Queue(s.GetQueue()).Name)
	s.ApplicationName, s.ApplicationType = new(clip(s.GetApplicationName(), maxName)), new(clip(s.GetApplicationType(), maxName))
	now := c.now.UnixMilli()
	a := c.add(&computepb.Application{
		Submission: s, User: user, SubmittedUnixMs: now, Attempt: &computepb.Attempt{Number: 1, StartedUnixMs: now},
	})
	c.edit(a)
	c.log.Info("application submitted", "id", id, "user", user, "queue", s.GetQueue(), "name", s.GetApplicationName())
	return a, nil
}

func (c *cluster) checkSubmission(id yarn.AppID, s *yarnpb.ApplicationSubmissionContextProto) error {
	refuse := func(format string, args ...any) error { return rpc.Errorf(rpc.YarnException, format, args...) }
	switch {
	case id.Timestamp <= 0 || id.Sequence <= 0 || id.Compare(yarn.AppID{Timestamp: c.term.Timestamp, Sequence: c.lastSequence}) > 0:
		return refuse("%v is not an id from getNewApplication", id)
	case s.GetUnmanagedAm():
		return refuse("unmanaged ApplicationMasters are not supported")
	case len(s.AmContainerSpec.GetCommand()) == 0:
		return refuse("the ApplicationMaster has no command")
	case proto.Size(s) > maxSubmission:
		return refuse("the submission is larger than the limit of %d MiB", maxSubmission>>20)
	case len(c.unfinished) >= maxUnfinished:
		return refuse("%d jobs are unfinished, which is the limit", maxUnfinished)
	case c.scheduler.Queue(s.GetQueue()) == nil:
		var names []string
		for _, q := range c.scheduler.Queues() {
			names = append(names, q.Name)
		}
		return refuse("there is no queue %q; the cluster has %s", s.GetQueue(), strings.Join(names, ", "))
	}
	if _, err := credentialsOf(s.AmContainerSpec); err != nil {
		return refuse("read the application's tokens: %v", err)
	}
	return c.checkFit(masterSize(s), nil)
}

func credentialsOf(launch *yarnpb.ContainerLaunchContextProto) (*token.Credentials, error) {
	if len(launch.Tokens) == 0 {
		return &token.Credentials{}, nil
	}
	return token.ParseCredentials(launch.Tokens)
}

// add takes on a record that is new or comes from the log.
func (c *cluster) add(record *computepb.Application) *app {
	a := &app{id: yarn.AppIDOf(record.Submission.ApplicationId), record: record}
	c.apps[a.id] = a
	if record.Outcome != nil {
		c.finished = append(c.finished, a)
		return a
	}
	// The spec may have lost the queue since.
	a.share = c.scheduler.NewApp(cmp.Or(c.scheduler.Queue(record.Submission.GetQueue()), c.scheduler.Queue("")))
	c.appOf[a.share] = a
	c.unfinished = append(c.unfinished, a)
	c.beginAttempt(a)
	return a
}

func (c *cluster) beginAttempt(a *app) {
	a.attempt = &attempt{
		id: yarn.AttemptID{App: a.id, Number: a.record.Attempt.Number}, heard: c.now, launched: a.record.Attempt.Container != 0,
		containers: map[yarn.ContainerID]*container{}, released: map[yarn.ContainerID]bool{}, nodeTokens: map[*node]bool{},
	}
	if !a.attempt.launched {
		c.scheduler.AskMaster(a.share, masterSize(a.record.Submission))
	}
}

// launch orders the ApplicationMaster's start.
func (c *cluster) launch(a *app) {
	run := a.attempt
	run.launched = true
	launch := proto.CloneOf(a.record.Submission.AmContainerSpec)
	credentials, _ := credentialsOf(launch) // checked at submission
	credentials.Add(masterToken(c.term, run.id))
	launch.Tokens = credentials.Marshal()
	for _, v := range [][2]string{
		{"APPLICATION_WEB_PROXY_BASE", "/proxy/" + a.id.String()},
		{"APP_SUBMIT_TIME_ENV", fmt.Sprint(a.record.SubmittedUnixMs)},
	} {
		launch.Environment = append(launch.Environment, &yarnpb.StringStringMapProto{Key: &v[0], Value: &v[1]})
	}
	orders := run.master.node.order()
	orders.Start = append(orders.Start, &yarnpb.StartContainerRequestProto{
		ContainerLaunchContext: launch, ContainerToken: containerToken(c.term, run.master, a.record.User),
	})
}

// endAttempt begins another attempt, unless this one is to blame and was the last.
func (c *cluster) endAttempt(a *app, why string, blame bool) {
	record := a.record
	if blame {
		record.Failures++
	}
	why = fmt.Sprintf("attempt %d failed: %s", record.Attempt.Number, why)
	allowed := record.Submission.GetMaxAppAttempts()
	if allowed <= 0 {
		allowed = defaultAttempts
	}
	if record.Failures >= min(allowed, maxAttempts) {
		c.end(a, computepb.Outcome_KIND_FAILED, yarnpb.FinalApplicationStatusProto_APP_FAILED, why)
		return
	}
	c.log.Warn("starting an ApplicationMaster again", "id", a.id, "why", why)
	c.retire(a)
	record.Diagnostics = clip(why, maxDiagnostics)
	record.Attempt = &computepb.Attempt{Number: record.Attempt.Number + 1, StartedUnixMs: c.now.UnixMilli()}
	c.beginAttempt(a)
	c.edit(a)
}

// end gives the application its outcome, unless it has one.
func (c *cluster) end(a *app, kind computepb.Outcome_Kind, status yarnpb.FinalApplicationStatusProto, diagnostics string) {
	if a.record.Outcome != nil {
		return
	}
	a.record.Outcome = &computepb.Outcome{Kind: kind, FinalStatus: int32(status), UnixMs: c.now.UnixMilli(), Mapreduce: a.attempt.mapreduce}
	a.record.Diagnostics = clip(diagnostics, maxDiagnostics)
	a.record.Submission.AmContainerSpec = nil
	c.retire(a)
	delete(c.appOf, a.share)
	c.edit(a)
}

// retire drops the current attempt. Its containers are stopped once that is saved.
func (c *cluster) retire(a *app) {
	c.scheduler.Withdraw(a.share)
	a.leftovers = append(a.leftovers, sortedContainers(a.attempt.containers)...)
	a.attempt = nil
}

func sortedContainers(containers map[yarn.ContainerID]*container) []*container {
	return slices.SortedFunc(maps.Values(containers), func(a, b *container) int { return a.id.Compare(b.id) })
}

func (c *cluster) kill(user string, id yarn.AppID, note string) (*app, error) {
	a, err := c.find(id)
	if err != nil {
		return nil, err
	}
	if user != a.record.User && user != c.admin {
		return nil, rpc.Errorf(rpc.AccessControl, "%s may not kill %v, which belongs to %s", user, id, a.record.User)
	}
	if note != "" {
		note = ": " + note
	}
	c.end(a, computepb.Outcome_KIND_KILLED, yarnpb.FinalApplicationStatusProto_APP_KILLED, "killed by "+user+note)
	return a, nil
}
