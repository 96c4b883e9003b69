package console

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/howdah-project/howdah/internal/api"
	"github.com/howdah-project/howdah/internal/clock"
	"github.com/howdah-project/howdah/internal/dial"
	"github.com/howdah-project/howdah/internal/latest"
	"github.com/howdah-project/howdah/tui/widget"
)

// Cluster is what the console shows and acts on.
type Cluster interface {
	// Watch calls more with every status, until it fails.
	Watch(ctx context.Context, more func(*api.Status) bool) error
	Operate(ctx context.Context, action api.Action, target, host string, dryRun bool) (*api.Operation, error)
	// RunSample runs a small job, and returns when it has ended.
	RunSample(ctx context.Context) error
}

// Run shows the console until the operator quits or the context ends.
func Run(ctx context.Context, name string, cluster Cluster, options ...tea.ProgramOption) error {
	ctx, cancel := context.WithCancel(ctx)
	m := newModel(ctx, name, cluster)
	var watcher sync.WaitGroup
	watcher.Go(m.watch)
	defer watcher.Wait()
	defer cancel()
	_, err := tea.NewProgram(m, append(options, tea.WithContext(ctx), tea.WithoutSignalHandler())...).Run()
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

// screen is one of the views that digits switch between.
type screen interface {
	title() string
	// items returns the keys of the list that the cursor moves in.
	items(s *api.Status) []string
	// view draws the screen. Chosen is an index into items, or -1.
	view(s *api.Status, chosen, width, height int) []string
}

// reading is the newest status, and why no newer one has come.
type reading struct {
	status *api.Status
	at     time.Time
	err    error
}

// Messages, besides a reading and a *dialog.
type (
	tick struct{}
	// begun is the answer to a confirmed operation.
	begun struct {
		op  *api.Operation
		err error
	}
	sampleEnded struct{ err error }
)

// notice is the outcome of what the operator last did.
type notice struct {
	text string
	tone widget.Tone
}

type model struct {
	ctx      context.Context
	name     string
	cluster  Cluster
	readings *latest.Value[reading]
	keys     keymap

	width, height int
	now           time.Time
	reading       reading
	screens       []screen
	cursors       []widget.Cursor
	current       int
	dialog        *dialog
	helping       bool
	notice        notice
	awaited       uint64 // the operation that was begun here, until it ends
	sampling      bool
}

func newModel(ctx context.Context, name string, cluster Cluster) *model {
	screens := []screen{overview{}, hosts{}, &services{expanded: map[string]bool{}}, storage{}, compute{}, jobs{}}
	return &model{
		ctx: ctx, name: name, cluster: cluster, readings: &latest.Value[reading]{}, keys: newKeymap(),
		screens: screens, cursors: make([]widget.Cursor, len(screens)),
	}
}

// watch feeds readings until the console ends, through any outage.
func (m *model) watch() {
	for live := true; live; live = clock.Sleep(m.ctx, 500*time.Millisecond) {
		err := m.cluster.Watch(m.ctx, func(status *api.Status) bool {
			m.readings.Set(reading{status: status, at: time.Now()})
			return true
		})
		m.readings.Update(func(r reading) reading { r.err = err; return r })
	}
}

// nextReading waits for a reading other than the one shown. A slow terminal
// skips those in between.
func (m *model) nextReading() tea.Cmd {
	shown := m.reading
	return func() tea.Msg {
		r, _ := m.readings.Await(m.ctx, func(r reading) bool { return r.status != shown.status || (r.err == nil) != (shown.err == nil) })
		return r
	}
}

func nextTick() tea.Cmd { return tea.Tick(time.Second, func(time.Time) tea.Msg { return tick{} }) }

func (m *model) Init() tea.Cmd { return tea.Batch(m.nextReading(), nextTick()) }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.now = time.Now()
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case tea.KeyPressMsg:
		return m, m.press(msg)
	case tick:
		return m, nextTick()
	case reading:
		m.reading = msg
		m.noticeOutcome()
		return m, m.nextReading()
	case *dialog:
		if m.dialog == nil { // an open one keeps its target
			m.dialog = msg
		}
	case begun:
		if m.awaited = msg.op.GetId(); msg.err != nil {
			m.notice = notice{dial.Message(msg.err), widget.Bad}
		}
		m.noticeOutcome()
	case sampleEnded:
		if m.sampling, m.notice = false, (notice{"The sample job has finished.", widget.Good}); msg.err != nil {
			m.notice = notice{"The sample job failed: " + dial.Message(msg.err), widget.Bad}
		}
	}
	return m, nil
}

// noticeOutcome tells how the operation that was begun here has ended.
func (m *model) noticeOutcome() {
	for _, op := range m.reading.status.GetOperations() {
		if op.Id != m.awaited || op.State == api.OperationState_OPERATION_STATE_RUNNING {
			continue
		}
		if m.awaited, m.notice = 0, (notice{"Done: " + op.Title(), widget.Good}); op.State == api.OperationState_OPERATION_STATE_FAILED {
			m.notice = notice{"Failed: " + op.Title() + ": " + op.Detail, widget.Bad}
		}
	}
}

func (m *model) press(msg tea.KeyPressMsg) tea.Cmd {
	k := m.keys
	switch {
	case msg.String() == "ctrl+c":
		return tea.Quit
	case m.dialog != nil:
		return m.answer(msg)
	case m.helping:
		m.helping = false
		return nil
	}
	m.notice = notice{}
	current, cursor, status := m.screens[m.current], &m.cursors[m.current], m.reading.status
	moves := []struct {
		key.Binding
		by int
	}{{k.up, -1}, {k.down, 1}, {k.pageUp, -10}, {k.pageDown, 10}, {k.top, math.MinInt32}, {k.bottom, math.MaxInt32}}
	for _, move := range moves {
		if key.Matches(msg, move.Binding) {
			cursor.Move(current.items(status), move.by)
		}
	}
	switch {
	case key.Matches(msg, k.quit):
		return tea.Quit
	case key.Matches(msg, k.screens):
		m.current = int(msg.String()[0] - '1')
	case key.Matches(msg, k.next):
		m.current = (m.current + 1) % len(m.screens)
	case key.Matches(msg, k.help):
		m.helping = true
	case key.Matches(msg, k.sample):
		return m.runSample()
	}
	if list, ok := current.(*services); ok {
		if chosen := cursor.Index(list.items(status)); chosen >= 0 {
			return m.operate(msg, list, list.rows(status)[chosen])
		}
	}
	return nil
}

func (m *model) runSample() tea.Cmd {
	m.current = len(m.screens) - 1
	m.cursors[m.current] = widget.Cursor{}
	if m.sampling {
		return nil
	}
	m.sampling = true
	return func() tea.Msg { return sampleEnded{m.cluster.RunSample(m.ctx)} }
}
