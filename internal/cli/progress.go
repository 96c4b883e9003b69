package cli

import (
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/howdah-project/howdah/provision"
)

// hostProgress is a provision.Progress: a bar for each host that is being
// worked on, or without a terminal a line for each step.
type hostProgress struct {
	out   *os.File
	width int // of the longest name

	mu    sync.Mutex
	bars  *mpb.Progress // nil without a terminal, and once the hosts are done
	hosts map[string]*hostBar
}

type hostBar struct {
	step atomic.Value // a provision.Step
	bar  *mpb.Bar
}

func newHostProgress(out *os.File, hosts []*provision.Host) *hostProgress {
	p := &hostProgress{out: out, hosts: map[string]*hostBar{}}
	for _, host := range hosts {
		p.width = max(p.width, len(host.Name))
	}
	if isTerminal(out) {
		p.bars = mpb.New(mpb.WithOutput(out), mpb.WithWidth(24), mpb.WithRefreshRate(80*time.Millisecond), mpb.PopCompletedMode())
	}
	return p
}

// span is the part of a bar, in percent, that a step fills.
func span(step provision.Step) (from, to float64) {
	switch step {
	case provision.Upload:
		return 0, 80
	case provision.Enrol:
		return 80, 90
	}
	return 90, 99
}

func (p *hostProgress) Host(name string, step provision.Step, done float64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hosts[name]
	if h == nil {
		h = &hostBar{}
		p.hosts[name] = h
	}
	if last := h.step.Swap(step); p.bars == nil {
		if last != step {
			say(p.out, "%-*s  %s", p.width, name, step)
		}
		return
	}
	if h.bar == nil {
		h.bar = p.bars.AddBar(100,
			mpb.PrependDecorators(decor.Name(name, decor.WC{W: p.width + 1, C: decor.DindentRight})),
			mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return string(h.step.Load().(provision.Step)) })))
	}
	from, to := span(step)
	h.bar.SetCurrent(int64(from + done*(to-from)))
}

func (p *hostProgress) HostDone(name string, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch h := p.hosts[name]; {
	case h.bar == nil:
	case err != nil:
		h.step.Store(provision.Step("failed"))
		h.bar.Abort(false)
	default:
		h.step.Store(provision.Step("done"))
		h.bar.SetCurrent(100)
	}
}

func (p *hostProgress) Cluster(step string) {
	p.finish()
	say(p.out, "%s", step)
}

// finish draws the bars for the last time.
func (p *hostProgress) finish() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bars != nil {
		p.bars.Wait()
		p.bars = nil
	}
}
