package plugin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin/internal/cpu"
	"github.com/rita-host/rita-host/host/plugin/internal/egress"
	"github.com/rita-host/rita-host/internal/fixed"
	"github.com/rita-host/rita-host/internal/mask"
)

// services holds what the imports need. All instances of a plugin share it.
type services struct {
	log                     *guestLog
	http                    *egress.Client
	config, secrets         map[string]string
	state                   State
	allowEmit               []string
	emitter                 Emitter
	timers                  Timers
	allowRead               []string
	history                 History
	allowPublish, allowCall []string
	publisher               Publisher
	answer                  func(context.Context, *abi.Message) (*abi.Message, error)
	cpu                     cpu.Group
	// fixed is nil except in the commands test and try.
	fixed *fixed.Source
	// lastOverrun is when a call last computed until its time limit, since epoch.
	lastOverrun atomic.Int64
}

// newServices copies the grants, so later changes by the caller have no effect.
func newServices(cfg Config) (*services, error) {
	grants := cfg.Grants
	policy, err := grants.check(true)
	if err != nil {
		return nil, err
	}
	client := egress.New(policy, grants.Transport, cfg.Concurrency)
	client.Wrap(cfg.WrapHTTP)
	return &services{
		log:       newGuestLog(cfg.Logger, mask.ForGrants(grants.Secrets, grants.HTTPHeaders)),
		http:      client,
		config:    maps.Clone(grants.Config),
		secrets:   maps.Clone(grants.Secrets),
		state:     grants.State,
		allowEmit: slices.Clone(grants.AllowEmit),
		emitter:   grants.Emitter,

		timers:       grants.Timers,
		allowRead:    slices.Clone(grants.AllowRead),
		history:      grants.History,
		allowPublish: slices.Clone(grants.AllowPublish),
		publisher:    grants.Publisher,
		allowCall:    slices.Clone(grants.AllowCall),
		answer:       grants.Call,
	}, nil
}

func (s *services) close() {
	s.http.Close()
	s.log.reportDropped()
}

// maskError returns err, or if its text contains a secret, a masked error that wraps nothing.
func maskError(secrets mask.Masker, err error) error {
	text := err.Error()
	if hidden := secrets.HideAll(text); hidden != text {
		return errors.New(hidden)
	}
	return err
}
