package tracker

import (
	"fmt"
	"testing"

	"github.com/howdah-project/howdah/mapreduce/internal/input"
)

func node(name, rack string) Node {
	return Node{Name: name, Endpoint: name + ":1", Place: input.Place{Host: name + ".lan", Rack: rack}}
}

var a, b, c = node("a", "/1"), node("b", "/2"), node("c", "/2")

func splitsOn(nodes ...Node) (splits []input.Split) {
	for _, n := range nodes {
		splits = append(splits, input.Split{Places: []input.Place{n.Place}})
	}
	return splits
}

func start(t *testing.T, tr *Tracker, n Node, want string) Attempt {
	t.Helper()
	got := "nothing"
	attempt, local, ok := tr.Start(n)
	if ok {
		got = fmt.Sprintf("%v %d.%d", attempt.Kind, attempt.Task, attempt.Number)
	}
	if local {
		got += " local"
	}
	if got != want {
		t.Fatalf("%s started %s, want %s", n.Name, got, want)
	}
	return attempt
}

func TestPhasesAndLocality(t *testing.T) {
	tr := New(true, splitsOn(a, c, b), 1)
	sample := start(t, tr, b, "sample 0.0")
	start(t, tr, b, "nothing")
	tr.Succeed(sample, Counters{"n": 100})
	maps := []Attempt{start(t, tr, b, "map 2.0 local"), start(t, tr, b, "map 1.0"), start(t, tr, b, "map 0.0")}
	for _, m := range maps {
		start(t, tr, a, "nothing")
		tr.Succeed(m, Counters{"n": 1})
	}
	tr.Succeed(start(t, tr, a, "reduce 0.0"), nil)
	if ended, err := tr.Ended(); !ended || err != nil || tr.Counters()["n"] != 3 {
		t.Errorf("ended %v, %v, with %v", ended, err, tr.Counters())
	}
}

func TestRetriesMoveAndEnd(t *testing.T) {
	tr := New(false, splitsOn(a), 0)
	tr.Join(a)
	tr.Join(b)
	first := start(t, tr, a, "map 0.0 local")
	tr.Fail(first, "one", false)
	start(t, tr, a, "nothing")
	tr.Interrupt(start(t, tr, b, "map 0.1"))
	second := start(t, tr, b, "map 0.2")
	tr.Succeed(first, nil) // too late
	tr.Fail(second, "two", false)
	tr.Fail(start(t, tr, a, "map 0.3 local"), "three", false)
	tr.Fail(start(t, tr, b, "map 0.4"), "four", false)
	if _, err := tr.Ended(); fmt.Sprint(err) != "map task 0 failed 4 times, last on b: four" {
		t.Errorf("got %v", err)
	}
}

func TestLostOutputRunsAgainAndCountsOnce(t *testing.T) {
	tr := New(false, splitsOn(a, a, b), 2)
	tr.Succeed(start(t, tr, a, "map 0.0 local"), Counters{"n": 1})
	tr.Succeed(start(t, tr, a, "map 1.0 local"), Counters{"n": 1})
	tr.Succeed(start(t, tr, b, "map 2.0 local"), Counters{"n": 1})
	reduce, lost := start(t, tr, b, "reduce 0.0"), tr.Outputs()[0].Attempt
	tr.Interrupt(reduce)
	if !tr.LoseOutput(lost, "refused", true) || tr.LoseOutput(lost, "refused", true) {
		t.Error("a loss is news exactly once")
	}
	if now, _ := tr.Demand(); now != 2 {
		t.Errorf("the demand is %d, want the 2 maps of node a", now)
	}
	tr.Succeed(start(t, tr, c, "map 0.1"), Counters{"n": 1})
	tr.Succeed(start(t, tr, c, "map 1.1"), Counters{"n": 1})
	start(t, tr, b, "reduce 0.1")
	if out := tr.Outputs(); out[0].Node != c || out[2].Node != b || tr.Counters()["n"] != 3 {
		t.Errorf("outputs %v, counters %v", out, tr.Counters())
	}
}
