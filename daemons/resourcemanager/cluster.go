package resourcemanager

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/howdah-project/howdah/daemons/resourcemanager/scheduler"
	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/api/computepb"
	"github.com/howdah-project/howdah/internal/hadoop/rpc"
	"github.com/howdah-project/howdah/internal/hadoop/yarnpb"
	"github.com/howdah-project/howdah/internal/yarn"
)

const (
	// A node gets no new containers after silentAfter, and loses those it has after deadAfter.
	silentAfter = 5 * time.Second
	deadAfter   = 30 * time.Second
	// warmUp is how long a new leader allows for the nodes to register, before
	// it says that something fits on none.
	warmUp = 3 * time.Second
	// Hadoop's defaults, for an unheard ApplicationMaster and an unstarted container.
	masterExpiry    = 10 * time.Minute
	containerExpiry = 10 * time.Minute
	// finishGrace lets an ApplicationMaster tidy up after it has unregistered.
	finishGrace = time.Minute

	maxUnfinished = 10_000
	keptFinished  = 1000
	// saveBytes is the size at which a batch of records is cut.
	saveBytes = 1 << 20
)

// cluster is all that a leader knows.
type cluster struct {
	log   *slog.Logger
	admin string
	term  *computepb.Term
	began time.Time
	now   time.Time // of the event at hand

	scheduler *scheduler.Scheduler
	appOf     map[*scheduler.App]*app
	nodeOf    map[*scheduler.Node]*node

	nodes        map[string]*node // by endpoint
	nodesChanged signal

	apps         map[yarn.AppID]*app
	unfinished   []*app // as saved, oldest first
	finished     []*app // in the order of their ends
	lastSequence int32

	unsaved        []*app
	unsavedChanged signal
}

func newCluster(config *api.DaemonConfig, log *slog.Logger, term *computepb.Term, records []*computepb.Application, now time.Time) *cluster {
	var queues []*scheduler.Queue
	for _, q := range config.Compute.GetQueues() {
		queues = append(queues, &scheduler.Queue{Name: q.Name, Capacity: int64(q.Capacity), MaxCapacity: int64(q.MaxCapacity)})
	}
	c := &cluster{
		log: log, admin: config.Admin, term: term, began: now, now: now,
		scheduler: scheduler.New(queues),
		appOf:     map[*scheduler.App]*app{}, nodeOf: map[*scheduler.Node]*node{},
		nodes: map[string]*node{}, apps: map[yarn.AppID]*app{},
	}
	for _, record := range records {
		c.add(proto.CloneOf(record)).saved = record
	}
	slices.SortStableFunc(c.finished, func(a, b *app) int { return cmp.Compare(a.record.Outcome.UnixMs, b.record.Outcome.UnixMs) })
	return c
}

func sizeOf(p *yarnpb.ResourceProto) scheduler.Resources {
	const leastMiB, mostMiB = 32, 1 << 40 // the latter keeps sums from overflowing
	return scheduler.Resources{MemoryMiB: min(max(p.GetMemory(), leastMiB), mostMiB), Cores: max(int64(p.GetVirtualCores()), 1)}
}

func resourceProto(r scheduler.Resources) *yarnpb.ResourceProto {
	return yarn.Resource(r.MemoryMiB, r.Cores)
}

func (c *cluster) warm() bool { return c.now.Sub(c.began) >= warmUp }

// checkFit refuses a container that no node could ever run.
func (c *cluster) checkFit(size scheduler.Resources, master *scheduler.Grant) error {
	err := c.scheduler.CheckFit(size, master)
	switch {
	case err == nil:
		return nil
	case !c.warm():
		return rpc.Errorf(rpc.Retriable, "the NodeManagers are still registering, and so far %v", err)
	}
	return rpc.Errorf(rpc.InvalidResourceRequest, "%v", err)
}

// schedule turns the scheduler's grants into containers.
func (c *cluster) schedule() {
	for _, grant := range c.scheduler.Schedule() {
		a, n := c.appOf[grant.App], c.nodeOf[grant.Node]
		run := a.attempt
		run.granted++
		k := &container{
			id:   yarn.ContainerID{Attempt: run.id, ID: c.term.Epoch<<yarn.EpochShift | run.granted},
			node: n, grant: grant, created: c.now,
		}
		n.containers[k.id], run.containers[k.id] = k, k
		if grant.Master {
			run.master, run.heard = k, c.now
			a.record.Attempt.Container, a.record.Attempt.Node = k.id.ID, n.endpoint
			c.edit(a)
		} else {
			run.fresh = append(run.fresh, k)
			a.touch()
		}
	}
}

// edit queues a changed record for the log.
func (c *cluster) edit(a *app) {
	if a.edits == a.savingEdits {
		c.unsaved = append(c.unsaved, a)
		c.unsavedChanged.raise()
	}
	a.edits++
}

// nextSave returns the next batch for the log, or nil. Its caller hands it to
// saved before it asks for another.
func (c *cluster) nextSave() *computepb.Save {
	if len(c.unsaved) == 0 {
		return nil
	}
	save := &computepb.Save{Epoch: c.term.Epoch}
	for size := 0; len(c.unsaved) > 0 && size < saveBytes; c.unsaved = c.unsaved[1:] {
		a := c.unsaved[0]
		a.savingEdits = a.edits
		save.Put = append(save.Put, proto.CloneOf(a.record))
		size += proto.Size(a.record)
	}
	for len(c.finished) > keptFinished {
		save.Remove = append(save.Remove, c.finished[0].id.Proto())
		delete(c.apps, c.finished[0].id)
		c.finished = c.finished[1:]
	}
	return save
}

// saved acts on records that are now in the log.
func (c *cluster) saved(save *computepb.Save) {
	for _, record := range save.Put {
		a := c.apps[yarn.AppIDOf(record.Submission.ApplicationId)]
		a.saved, a.savedEdits = record, a.savingEdits
		a.touch()
		if record.Outcome != nil {
			c.unfinished = slices.DeleteFunc(c.unfinished, func(o *app) bool { return o == a })
			c.finished = append(c.finished, a)
			c.log.Info("application ended", "id", a.id, "outcome", record.Outcome.Kind, "diagnostics", record.Diagnostics)
		} else if run := a.attempt; run != nil && run.master != nil && !run.launched &&
			record.Attempt.Number == run.id.Number && record.Attempt.Container != 0 {
			c.launch(a)
		}
		a.leftovers = slices.DeleteFunc(a.leftovers, func(k *container) bool {
			if k.id.Attempt.Number == record.Attempt.Number && record.Outcome == nil {
				return false
			}
			c.settle(k)
			return true
		})
	}
}

// tick notices what has been silent for too long.
func (c *cluster) tick() {
	for _, endpoint := range slices.Sorted(maps.Keys(c.nodes)) {
		c.checkNode(c.nodes[endpoint])
	}
	for _, a := range c.unfinished {
		run := a.attempt
		if run == nil || a.record.Attempt.Container == 0 {
			continue
		}
		switch {
		case run.master == nil && c.now.Sub(c.began) > deadAfter:
			c.endAttempt(a, "its ApplicationMaster was lost with the NodeManager at "+a.record.Attempt.Node, false)
		case c.now.Sub(run.heard) > masterExpiry:
			c.endAttempt(a, "its ApplicationMaster was silent for "+masterExpiry.String(), true)
		}
	}
	c.nodesChanged.raise() // warmUp may have ended
}
