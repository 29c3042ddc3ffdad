package plugin

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// sweepInterval is how often idle instances are looked at. One that two sweeps
// in a row find unused is closed.
const sweepInterval = 15 * time.Second

// runner is one instance of a guest. It handles one event at a time.
type runner interface {
	// run says whether the instance is intact, and so fit for another event.
	run(ctx context.Context, ev *abi.Event) (failure *abi.Failure, intact bool)
	close()
}

// startFunc starts an instance under ctx. life ends when its pool closes.
type startFunc func(ctx, life context.Context) (runner, error)

// pool lends out a bounded number of instances and starts them on demand. At
// rest it has no goroutine, and a timer only while it holds idle instances.
type pool struct {
	start   startFunc
	slots   chan struct{} // holds a token for each instance that is lent out
	life    context.Context
	endLife context.CancelFunc
	busy    sync.WaitGroup // loans and sweeps

	mu      sync.Mutex
	idle    []runner // a stack, so that spare instances sink and go unused
	unused  int      // how many at the bottom of idle have lain there since the last sweep
	sweeper *time.Timer
	closed  bool
}

func newPool(size int, start startFunc) *pool {
	life, endLife := context.WithCancel(context.Background())
	return &pool{start: start, slots: make(chan struct{}, size), life: life, endLife: endLife}
}

// warm makes sure that an instance is ready.
func (p *pool) warm(ctx context.Context) error {
	guest, err := p.take(ctx)
	if err == nil {
		p.put(guest, true)
	}
	return err
}

// take lends an instance, which must go back by put.
func (p *pool) take(ctx context.Context) (runner, error) {
	if err := p.takeSlot(ctx); err != nil {
		return nil, fmt.Errorf("stopped before the guest ran: %w", err)
	}
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		<-p.slots
		return nil, errClosed
	}
	p.busy.Add(1)
	if top := len(p.idle) - 1; top >= 0 {
		guest := p.idle[top]
		p.idle[top] = nil
		p.idle, p.unused = p.idle[:top], min(p.unused, top)
		p.mu.Unlock()
		return guest, nil
	}
	p.mu.Unlock()

	guest, err := p.start(ctx, p.life)
	if err != nil {
		p.endLoan()
		return nil, err
	}
	return guest, nil
}

func (p *pool) takeSlot(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Tried alone first, which is several times cheaper than the full select.
	select {
	case p.slots <- struct{}{}:
		return nil
	default:
	}
	select {
	case p.slots <- struct{}{}:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (p *pool) put(guest runner, intact bool) {
	if intact && p.keep(guest) {
		p.endLoan()
		return
	}
	// Unmapping a large memory can take longer than a Nak should wait. The slot
	// stays taken meanwhile, so the bound on memory holds.
	go func() {
		guest.close()
		p.endLoan()
	}()
}

func (p *pool) endLoan() {
	<-p.slots
	p.busy.Done()
}

func (p *pool) keep(guest runner) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	p.idle = append(p.idle, guest)
	if p.sweeper == nil {
		p.sweeper = time.AfterFunc(sweepInterval, p.sweep)
	}
	return true
}

func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(len(p.idle)+len(p.slots), cap(p.slots))
}

func (p *pool) sweep() {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return
	}
	p.busy.Add(1)
	defer p.busy.Done()
	stale := p.idle[:p.unused]
	p.idle = append([]runner(nil), p.idle[p.unused:]...)
	p.unused = len(p.idle)
	if len(p.idle) > 0 {
		p.sweeper.Reset(sweepInterval)
	} else {
		p.sweeper = nil
	}
	p.mu.Unlock()
	closeAll(stale)
}

func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	p.mu.Unlock()
	p.endLife()
	closeAll(idle)
	p.busy.Wait()
}

func closeAll(guests []runner) {
	for _, guest := range guests {
		guest.close()
	}
}
