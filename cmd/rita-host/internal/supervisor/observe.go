package supervisor

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/rita-host/rita-host/cmd/rita-host/internal/config"
	"github.com/rita-host/rita-host/host"
)

// Monitor is told what reactors do. Its methods are called concurrently.
type Monitor interface {
	// Handler and Transport wrap a reactor's calls and its HTTP requests.
	Handler(reactor string, next host.Handler) host.Handler
	Transport(reactor string, next http.RoundTripper) http.RoundTripper
	// Observer gives the function that sees a reactor's settled attempts.
	Observer(reactor string) func(host.Outcome)
	// Swapped says that another module has taken over.
	Swapped(reactor string)
}

// State is a wanted reactor as of the end of its last change.
type State struct {
	Config config.Reactor
	// Events is its store, not scoped to a tenant.
	Events *host.Store
	// Starting holds until its first try has ended.
	Starting bool
	// Problem says why it does not run, or why an old module serves on.
	Problem error

	// The rest is zero unless a module serves.
	Handle *host.Reactor
	Digest string
	// Deployed says that the module came from a deploy, not from a file.
	Deployed bool
	// Version is the deployed version's number.
	Version   int
	Instances func() int

	// change is that of the deployment record which all this is about.
	change string
}

// States gives the wanted reactors by name. It may be called from any goroutine.
func (s *Supervisor) States() []State {
	s.mu.Lock()
	defer s.mu.Unlock()
	var states []State
	for _, w := range s.workers {
		w.mu.Lock()
		if state := w.state; w.want != nil {
			state.Config, state.Events = w.want.Reactor, w.want.Events
			states = append(states, state)
		}
		w.mu.Unlock()
	}
	slices.SortFunc(states, func(a, b State) int { return cmp.Compare(a.Config.Name(), b.Config.Name()) })
	return states
}

func (w *worker) publish(problem error) {
	state := State{Problem: problem, change: w.deployed.record.Change}
	if w.serving != nil {
		state.Handle, state.Digest, state.Instances = w.durable.handle, w.serving.Digest(), w.serving.Instances
		state.Deployed, state.Version = w.serving.version != 0, w.serving.version
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.state = state
}

// bindObserved binds a handler under the tracer and the monitor, if any.
func (c *Config) bindObserved(ctx context.Context, reactor *host.Reactor, handler host.Handler, opts ...host.BindOption) error {
	handler = c.Tracer.Handler(reactor.Name(), handler)
	if c.Monitor != nil {
		handler = c.Monitor.Handler(reactor.Name(), handler)
		opts = append(opts, host.WithObserver(c.Monitor.Observer(reactor.Name())))
	}
	return reactor.Bind(ctx, handler, opts...)
}

func (c *Config) observeHTTP(reactor string) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		if c.Monitor != nil {
			next = c.Monitor.Transport(reactor, next)
		}
		return c.Tracer.Transport(next)
	}
}
