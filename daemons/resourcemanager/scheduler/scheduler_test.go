package scheduler

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

var slot = Resources{1024, 1}

// cluster returns a scheduler with nodes n0, n1, … of four slots, on racks /r0 and /r1 by turns.
func cluster(nodes int, queues ...*Queue) *Scheduler {
	if len(queues) == 0 {
		queues = []*Queue{{Name: "default", Capacity: 100, MaxCapacity: 100}}
	}
	s := New(queues)
	for i := range nodes {
		n := &Node{Host: fmt.Sprint("10.0.0.", i), Name: fmt.Sprint("n", i), Rack: fmt.Sprint("/r", i%2), Capacity: Resources{4096, 4}}
		s.AddNode(n)
		s.SetOpen(n, true)
	}
	return s
}

func ask(location string, count int) Ask {
	return Ask{Class: Class{Size: slot}, Location: location, Count: count}
}

func where(grants []*Grant) string {
	var names []string
	for _, g := range grants {
		names = append(names, g.Node.Name)
	}
	return strings.Join(names, " ")
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func TestLocality(t *testing.T) {
	s := cluster(4)
	a := s.NewApp(s.Queue(""))
	s.Ask(a, ask("10.0.0.3", 9), ask("/r1", 9), ask(Anywhere, 9))
	expect(t, "host, then rack, then anywhere", where(s.Schedule()), "n3 n3 n3 n3 n1 n1 n1 n1 n0")

	strict, rack := ask(Anywhere, 5), ask("/r0", 5)
	strict.Strict, rack.Strict = true, true
	s.Ask(a, ask("n2", 5), rack, strict)
	expect(t, "strict", where(s.Schedule()), "n2 n2 n2 n2")

	s.Shun(a, "n0", true)
	s.Ask(a, ask(Anywhere, 1))
	expect(t, "blacklisted", where(s.Schedule()), "")
	s.Shun(a, "n0", false)
	expect(t, "off the blacklist", where(s.Schedule()), "n0")
}

func TestQueuesAndFairness(t *testing.T) {
	s := cluster(5, &Queue{Name: "etl", Capacity: 70, MaxCapacity: 100}, &Queue{Name: "adhoc", Capacity: 30, MaxCapacity: 50})
	a, b, c := s.NewApp(s.Queue("default")), s.NewApp(s.Queue("etl")), s.NewApp(s.Queue("adhoc"))
	for _, app := range []*App{a, b, c} {
		s.Ask(app, ask(Anywhere, 100))
	}
	grants := s.Schedule()
	expect(t, "shares", [3]int64{a.used.Cores, b.used.Cores, c.used.Cores}, [3]int64{7, 7, 6})
	expect(t, "contended at a fair share", s.Contended(a) || s.Contended(c), false)

	s.Withdraw(a)
	s.Withdraw(b)
	for _, g := range grants {
		if g.App != c {
			s.Release(g)
		}
	}
	s.Schedule()
	expect(t, "cores up to max_capacity", c.used.Cores, 10)
	expect(t, "reason", s.Waiting(c), "waiting for a container of 1024 MiB and 1 core: queue adhoc is at its limit of 10 GiB and 10 cores")

	s.Ask(a, ask(Anywhere, 100))
	s.Schedule()
	expect(t, "the borrower is contended", s.Contended(c), true)
	expect(t, "the lender is contended", s.Contended(a), false)
}

func TestMastersLeaveRoomForTasks(t *testing.T) {
	s := cluster(2)
	var apps []*App
	for range 8 {
		apps = append(apps, s.NewApp(s.Queue("")))
		s.AskMaster(apps[len(apps)-1], slot)
	}
	masters := s.Schedule()
	expect(t, "masters", where(masters), "n0 n1 n0 n1")
	expect(t, "reason", s.Waiting(apps[4]),
		"waiting for its ApplicationMaster's container of 1024 MiB and 1 core: ApplicationMasters already hold their half of the cluster")
	s.Release(masters[0])
	expect(t, "the oldest goes next", s.Schedule()[0].App, apps[4])
}

func TestTinyQueueStillRunsAJob(t *testing.T) {
	s := cluster(1, &Queue{Name: "tiny", Capacity: 1, MaxCapacity: 1})
	a := s.NewApp(s.Queue("tiny"))
	s.AskMaster(a, slot)
	expect(t, "master", where(s.Schedule()), "n0")
	s.Ask(a, ask(Anywhere, 3))
	expect(t, "one task", where(s.Schedule()), "n0")
}

func TestCheckFit(t *testing.T) {
	s := cluster(1)
	whole := Resources{4096, 4}
	expect(t, "a whole node", s.CheckFit(whole, nil), nil)
	expect(t, "too large", fmt.Sprint(s.CheckFit(Resources{4097, 1}, nil)),
		"a container of 4097 MiB and 1 core fits on no node: the most that one has is 4096 MiB and 4 cores")
	s.AskMaster(s.NewApp(s.Queue("")), slot)
	if err := s.CheckFit(whole, s.Schedule()[0]); err == nil || !strings.Contains(err.Error(), "beside its ApplicationMaster") {
		t.Errorf("beside the master: %v", err)
	}
}

func TestNeverOverfullAndNeverIdle(t *testing.T) {
	rng := rand.New(rand.NewPCG(3, 4))
	s := cluster(6)
	apps := []*App{s.NewApp(s.Queue("")), s.NewApp(s.Queue("")), s.NewApp(s.Queue(""))}
	var held []*Grant
	for range 3000 {
		switch i := rng.IntN(len(held) + 1); {
		case rng.IntN(20) == 0:
			s.SetOpen(s.nodes[rng.IntN(6)], rng.IntN(3) > 0)
		case i < len(held) && rng.IntN(4) > 0:
			s.Release(held[i])
			held = slices.Delete(held, i, i+1)
		default:
			class := Class{Priority: rng.Int32N(2), Size: Resources{1024 * (1 + rng.Int64N(3)), 1 + rng.Int64N(2)}}
			s.Ask(apps[rng.IntN(3)], Ask{Class: class, Location: Anywhere, Count: rng.IntN(4)},
				Ask{Class: class, Location: fmt.Sprint("n", rng.IntN(6)), Count: rng.IntN(2)})
		}
		held = append(held, s.Schedule()...)
		for _, n := range s.nodes {
			var used Resources
			for _, g := range held {
				if g.Node == n {
					used = used.Add(g.Size)
				}
			}
			if used != n.used || !used.within(n.Capacity) {
				t.Fatalf("%s holds %v and counts %v", n.Name, used, n.used)
			}
			for _, a := range apps {
				for _, d := range a.demands {
					if d.count > 0 && n.open && used.Add(d.Size).within(n.Capacity) {
						t.Fatalf("%v waits though %s has room", d.Size, n.Name)
					}
				}
			}
		}
	}
}

func BenchmarkThousandNodes(b *testing.B) {
	s := cluster(1000)
	for range 100 {
		s.Ask(s.NewApp(s.Queue("")), ask(Anywhere, 1<<30))
	}
	held := s.Schedule()
	for i := 0; b.Loop(); i = (i + 1) % len(held) {
		s.Release(held[i])
		held[i] = s.Schedule()[0]
	}
}
