package fsshell

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// progress is one bar for a whole command, whose total grows as the sources are
// walked. A nil progress shows nothing.
type progress struct {
	shell              *shell
	display            *mpb.Progress
	bar                *mpb.Bar
	bytes, files, done atomic.Int64
}

// showProgress returns nil unless errors go to a terminal. They then go above the bar.
func (s *shell) showProgress() *progress {
	if !s.stdio.showsTerminal() {
		return nil
	}
	p, began := &progress{shell: s, display: mpb.New(mpb.WithOutput(s.stdio.Err))}, time.Now()
	p.bar = p.display.AddBar(0, mpb.BarWidth(30),
		mpb.PrependDecorators(decor.Any(func(decor.Statistics) string {
			return fmt.Sprintf("%d of %d files", p.done.Load(), p.files.Load())
		})),
		mpb.AppendDecorators(decor.Any(func(at decor.Statistics) string {
			rate := float64(at.Current) / time.Since(began).Seconds()
			return fmt.Sprintf("%s, %s/s", humanize.IBytes(uint64(at.Current)), humanize.IBytes(uint64(rate)))
		})))
	s.errors = p.display
	return p
}

func (p *progress) expect(size int64) {
	if p != nil {
		p.files.Add(1)
		p.bar.SetTotal(p.bytes.Add(size), false)
	}
}

func (p *progress) advance(n int) {
	if p != nil {
		p.bar.IncrBy(n)
	}
}

func (p *progress) finishFile() {
	if p != nil {
		p.done.Add(1)
	}
}

// end takes the bar off the screen.
func (p *progress) end() {
	if p != nil {
		p.bar.Abort(true)
		p.display.Wait()
		p.shell.errors = p.shell.stdio.Err
	}
}
