package plugin

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/budget"
)

// sweepInterval is how often idle instances are checked. An instance that was not used
// between two sweeps is closed.
const sweepInterval = 15 * time.Second

// runner is one instance of a guest. It takes one delivery at a time.
type runner interface {
	// run makes one delivery, and reports whether the instance can be reused.
	run(ctx context.Context, d delivery) (failure *abi.Failure, reusable bool)
	handles() (events, batches bool)
	close()
}

// startFunc starts an instance under ctx. poolCtx ends when the pool closes. The instance
// closes its account.
type startFunc func(ctx, poolCtx context.Context, account *budget.Account) (runner, error)

// pool holds a bounded number of instances and starts them on demand. While idle it runs
// no goroutine, and has a timer only if it holds instances.
type pool struct {
	start   startFunc
	group   *budget.Group
	slots   chan struct{} // a semaphore: one token for each acquired instance
	poolCtx context.Context
	cancel  context.CancelFunc
	busy    sync.WaitGroup // acquired instances and running sweeps
	// keepsIdle turns the sweeps off.
	keepsIdle bool

	mu   sync.Mutex
	idle []runner // a stack, so that surplus instances stay at the bottom and expire
	// These count the instances at the bottom of idle that were not used since the last
	// sweep, and since the last reclaim.
	unused, reclaimable int
	// waiting has the calls that wait for the memory to start an instance. They get each
	// released instance first, so idle is empty while there are any.
	waiting []chan runner
	sweeper *time.Timer
	closed  bool
}

func newPool(size int, start startFunc) *pool {
	poolCtx, cancel := context.WithCancel(context.Background())
	p := &pool{start: start, slots: make(chan struct{}, size), poolCtx: poolCtx, cancel: cancel}
	p.group = budget.NewGroup(p.reclaim)
	return p
}

// warm starts the first instance, and reports what it handles.
func (p *pool) warm(ctx context.Context) (events, batches bool, err error) {
	guest, err := p.acquire(ctx)
	if err != nil {
		return false, false, err
	}
	defer p.release(guest, true)
	events, batches = guest.handles()
	return events, batches, nil
}

// acquire returns an idle or a new instance. The caller must release it.
func (p *pool) acquire(ctx context.Context) (runner, error) {
	if err := p.acquireSlot(ctx); err != nil {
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
		p.idle, p.unused, p.reclaimable = p.idle[:top], min(p.unused, top), min(p.reclaimable, top)
		p.mu.Unlock()
		return guest, nil
	}
	guest, err := p.startAndUnlock(ctx)
	if err != nil {
		p.releaseSlot()
		return nil, err
	}
	return guest, nil
}

// startAndUnlock starts an instance once the memory budget allows it. If an instance is
// released before that, it returns that one.
func (p *pool) startAndUnlock(ctx context.Context) (guest runner, err error) {
	account, granted := p.group.Open()
	if granted == nil {
		p.mu.Unlock()
	} else {
		released := make(chan runner, 1)
		p.waiting = append(p.waiting, released)
		p.mu.Unlock()
		if guest, err = p.await(ctx, granted, released); guest != nil || err != nil {
			account.Close()
			return guest, err
		}
	}
	if guest, err = p.start(ctx, p.poolCtx, account); err != nil {
		account.Close()
	}
	return guest, err
}

// await returns a released instance, or nil when the memory for a new one is granted.
func (p *pool) await(ctx context.Context, granted <-chan struct{}, released chan runner) (_ runner, err error) {
	select {
	case guest := <-released:
		return guest, nil
	case <-granted:
	case <-ctx.Done():
		err = fmt.Errorf("stopped before the guest ran: %w", ctx.Err())
	case <-p.poolCtx.Done():
		err = errClosed
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	i := slices.Index(p.waiting, released)
	if i < 0 {
		return <-released, nil
	}
	p.waiting = slices.Delete(p.waiting, i, i+1)
	return nil, err
}

func (p *pool) acquireSlot(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Fast path: several times cheaper than the full select.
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

func (p *pool) release(guest runner, reusable bool) {
	if reusable && p.addIdle(guest) {
		p.releaseSlot()
		return
	}
	// Unmapping a large memory can take longer than a Nak should wait. The slot
	// stays taken meanwhile, so the bound on memory holds.
	go func() {
		guest.close()
		p.releaseSlot()
	}()
}

func (p *pool) releaseSlot() {
	<-p.slots
	p.busy.Done()
}

func (p *pool) addIdle(guest runner) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return false
	}
	if len(p.waiting) > 0 {
		p.waiting[0] <- guest
		p.waiting = p.waiting[1:]
		return true
	}
	p.idle = append(p.idle, guest)
	if p.sweeper == nil && !p.keepsIdle {
		p.sweeper = time.AfterFunc(sweepInterval, p.sweep)
	}
	return true
}

func (p *pool) size() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return min(max(len(p.idle)+len(p.slots)-len(p.waiting), 0), cap(p.slots))
}

func (p *pool) sweep() {
	p.closeIdle(func() []runner {
		stale := p.takeBottom(p.unused)
		if p.unused = len(p.idle); p.unused > 0 {
			p.sweeper.Reset(sweepInterval)
		} else {
			p.sweeper = nil
		}
		return stale
	})
}

// reclaim is a sweep on behalf of the memory budget.
func (p *pool) reclaim() {
	p.closeIdle(func() []runner {
		stale := p.takeBottom(p.reclaimable)
		p.reclaimable = len(p.idle)
		return stale
	})
}

// closeIdle calls take under the lock, and closes the instances that it returns.
func (p *pool) closeIdle(take func() []runner) {
	p.mu.Lock()
	if p.closed {
		p.mu.Unlock()
		return
	}
	p.busy.Add(1)
	defer p.busy.Done()
	stale := take()
	p.mu.Unlock()
	closeAll(stale)
}

func (p *pool) takeBottom(n int) []runner {
	taken := p.idle[:n]
	p.idle = append([]runner(nil), p.idle[n:]...)
	p.unused, p.reclaimable = max(p.unused-n, 0), max(p.reclaimable-n, 0)
	return taken
}

func (p *pool) close() {
	p.mu.Lock()
	idle := p.idle
	p.idle, p.closed = nil, true
	if p.sweeper != nil {
		p.sweeper.Stop()
	}
	p.mu.Unlock()
	p.cancel()
	closeAll(idle)
	p.busy.Wait()
}

func closeAll(guests []runner) {
	for _, guest := range guests {
		guest.close()
	}
}
