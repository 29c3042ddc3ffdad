package inspect

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/rita-host/rita-host/abi"
)

// ErrNoState means that a reactor has no state bucket.
var ErrNoState = errors.New("it has no state")

// State is a reactor's state. Get, Put and Delete are those of host.State.
type State interface {
	Get(ctx context.Context, tenant, key string) (abi.Entry, error)
	Put(ctx context.Context, tenant string, w abi.Write) (uint64, error)
	Delete(ctx context.Context, tenant, key string) error
	// Describe is Get, with all that is stored about the key.
	Describe(ctx context.Context, tenant, key string) (*Entry, error)
	// Entries returns a tenant's entries, or all for "", in the order of their last writes.
	Entries(ctx context.Context, tenant string) iter.Seq2[*Entry, error]
}

// Entry is a stored key.
type Entry struct {
	abi.Entry
	Tenant string
	// A long key or tenant is stored as a hash. It is then empty here, unless the caller gave it.
	KeyHash, TenantHash string
	// Expires is zero for an entry with no TTL.
	Written, Expires time.Time
}
