package config

import (
	"cmp"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/limit"
	"github.com/rita-host/rita-host/internal/rita"
)

// The keys that the command stores in a consumer's metadata.
const (
	// OwnerKey records what created the consumer or took it over.
	OwnerKey = "rita-host/owner"
	// InheritedLimitKey holds the attempt limit that the consumer had when it was taken over.
	InheritedLimitKey = "rita-host/inherited-max-deliver"
	// SharedFiltersKey marks a durable whose hosts have different filters.
	SharedFiltersKey = "rita-host/shared-filters"
)

// The values of [OwnerKey].
const (
	OwnedByFile     = "file"
	OwnedByAutoload = "autoload"
	OwnedByCommand  = "command"
)

// ReservedKeys are the metadata keys that a user may not set.
var ReservedKeys = []string{OwnerKey, InheritedLimitKey, SharedFiltersKey}

const (
	maxDefaultConcurrency = 32
	unlimited             = -1
	minMemory, maxMemory  = 64 << 10, 4 << 30
)

// Reactor is one [[reactor]], or a module that autoload found.
type Reactor struct {
	// Durable holds the name and the [Settings], which the server stores. A zero
	// field means the library's default.
	Durable host.ReactorConfig
	Store   Store
	// Tenant is empty unless the store has tenancy.
	Tenant string
	// Module is the path of the .wasm file, and Source that of the Go package
	// to build it from, if any.
	Module, Source string
	Sandbox        Sandbox
	Grants         Grants
	// RateLimit is the most handler calls per second on this host, or 0.
	RateLimit float64
	// Batch is zero unless this host gives the module its events in batches.
	Batch      host.BatchConfig
	Autoloaded bool
}

// Sandbox holds the settings that a module is loaded with. A zero Timeout or
// Memory means the sandbox's default.
type Sandbox struct {
	Timeout     time.Duration
	Memory      int64
	Concurrency int
}

// Name returns the reactor's name, which is unique within a host.
func (r Reactor) Name() string { return r.Durable.Name }

// SameFile reports whether both paths lead to one existing file.
func SameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}

// Place names the reactor in a [Problem].
func (r Reactor) Place() string { return fmt.Sprintf("reactor %q", r.Name()) }

// readReactors adds the reactors of one file. inherited has the errors of [defaults].
func (f *File) readReactors(root *table, inherited Problems) {
	numbers := map[string]int{}
	for i, t := range root.tables("reactor") {
		r, named := f.readReactor(t, inherited)
		if !named {
			continue
		}
		if first, taken := numbers[r.Name()]; taken {
			t.errorf("name", "[[reactor]] number %d and number %d both have this name, which names one consumer; rename or remove one", first, i+1)
			continue
		}
		if file, taken := f.declaredIn[r.Name()]; taken {
			t.errorf("name", "%s also has a reactor of this name, which names one consumer; rename or remove one", cmp.Or(file, f.Path))
			continue
		}
		numbers[r.Name()], f.declaredIn[r.Name()] = i+1, root.file
		if r.Store.Name == "" {
			f.unplaced = append(f.unplaced, r.Name())
		}
		for _, other := range f.Reactors {
			if other.Module == r.Module && other.Source != r.Source && other.Source != "" && r.Source != "" {
				t.errorf("module", "%s builds another source into %s; give each its own module", other.Place(), r.Module)
			}
		}
		f.Reactors = append(f.Reactors, r)
	}
}

// readDefaults returns the validation errors of [defaults], so that they are not
// repeated for each reactor that inherits them.
func (f *File) readDefaults(t *table) Problems {
	for _, key := range []string{"name", "module", "source", "schedule"} {
		t.refuse(key, "differs for each reactor; move it to a [[reactor]]")
	}
	if len(f.Stores) == 1 {
		f.Defaults.Store = f.Stores[0]
	}
	f.readSettings(t, &f.Defaults)
	t.refuseUnknownKeys()
	f.Defaults.Grants.check(t, true)
	warnOfFilters(t, f.Defaults)

	sample := f.Defaults.withName("defaults")
	invalid := sample.Store.CheckDurable(sample.Durable)
	for _, problem := range invalid {
		t.errorf(problem.Key, "%s", problem.Message)
	}
	if f.Plugins.Autoload {
		f.checkStoreAndTenant(t, sample, " for autoloaded modules")
		warnOfPitfalls(t, sample)
	}
	return invalid
}

func (f *File) readReactor(t *table, inherited Problems) (r Reactor, named bool) {
	r = f.Defaults
	var name string
	named = readName(t, &name)
	r.Module = filepath.Join(f.Plugins.Dir, name+moduleSuffix)
	t.path("module", &r.Module)
	t.path("source", &r.Source)
	f.readSettings(t, &r)
	t.refuseUnknownKeys()
	r.Grants.check(t, false)

	r = r.withName(cmp.Or(name, "unnamed"))
	for _, problem := range r.Store.CheckDurable(r.Durable) {
		if !slices.Contains(inherited, problem) {
			t.errorf(problem.Key, "%s", problem.Message)
		}
	}
	f.checkStoreAndTenant(t, r, "")
	if err := r.Store.CheckAppend(); err != nil && len(r.Grants.AllowEmit) > 0 {
		t.errorf("allow_emit", "%v; set allow_emit = [] for this reactor", err)
	}
	checkAllowRead(t, r)
	warnOfPitfalls(t, r)
	warnOfFilters(t, r)
	return r, named
}

// checkAllowRead reports what is wrong with valid grants on the reactor's store.
func checkAllowRead(t *table, r Reactor) {
	if len(r.Grants.AllowRead) == 0 || rita.CheckReadGrants(r.Grants.AllowRead) != nil {
		return
	}
	if r.Store.Stream != "" && r.Store.EntityToken == 0 {
		t.errorf("allow_read", "history is read by entity, and the store %q has no entity_token; add one, or set allow_read = [] for this reactor", r.Store.Name)
	}
	for _, err := range (rita.Layout{Plain: r.Store.Stream}).CheckFilters(r.Grants.AllowRead) {
		t.errorf("allow_read", "%v", err)
	}
}

// readSettings reads the keys that a reactor shares with [defaults].
func (f *File) readSettings(t *table, r *Reactor) {
	if len(f.Stores) > 0 {
		readParsed(t, "store", "the name of a [[store]] in quotes", f.Store, &r.Store)
	} else {
		t.text("store", new(string))
	}
	readParsed(t, "tenant", "a tenant's name in quotes", func(name string) (string, error) { return name, rita.CheckTenant(name) }, &r.Tenant)
	for _, s := range Settings {
		s.readField(t, s.Key, s.in(&r.Durable))
	}
	readParsed(t, "rate_limit", wantRate, ParseRate, &r.RateLimit)
	readBatch(t, &r.Batch)
	t.integer("concurrency", 1, limit.Concurrency, &r.Sandbox.Concurrency)
	t.duration("timeout", &r.Sandbox.Timeout)
	readParsed(t, "memory", wantSize, sizeWithin(minMemory, maxMemory), &r.Sandbox.Memory)
	r.Grants.read(t)
	r.Grants.Timers = r.Durable.Timers
}

// withName returns the reactor with its name, and with the defaults that depend on other keys.
func (r Reactor) withName(name string) Reactor {
	r.Durable.Name, r.Durable.Filters = name, rita.FiltersFor(r.Durable.Filters, r.Durable.Schedule)
	if r.Durable.Order == host.OrderStream {
		r.Sandbox.Concurrency = cmp.Or(r.Sandbox.Concurrency, 1)
	}
	if r.IsBatched() {
		r = r.withBatchDefaults()
	}
	r.Sandbox.Concurrency = cmp.Or(r.Sandbox.Concurrency, min(r.maxInFlight(), maxDefaultConcurrency))
	if !r.Store.Tenancy {
		r.Tenant = "" // A default tenant is for the stores that have tenants.
	}
	return r
}

// maxInFlight returns the most events that can be unacknowledged at once.
func (r Reactor) maxInFlight() int {
	if r.Durable.MaxAckPending == unlimited {
		return math.MaxInt32
	}
	return max(r.Durable.MaxAckPending, 1)
}

// checkStoreAndTenant reports a missing store, and a missing or needless tenant.
func (f *File) checkStoreAndTenant(t *table, r Reactor, forWhom string) {
	switch {
	case r.Store.Name == "":
		if len(f.Stores) > 1 && !t.has("store") {
			t.errorf("store", "is needed%s, because there are several stores; add one such as store = %q", forWhom, f.Stores[0].Name)
		}
	case r.Store.Tenancy && r.Tenant == "" && !t.has("tenant"):
		t.errorf("tenant", `is needed%s, because the store %q has tenancy; add tenant = "..."`, forWhom, r.Store.Name)
	case !r.Store.Tenancy && t.has("tenant") && forWhom == "":
		t.errorf("tenant", "the store %q has no tenancy; remove this key, or use a store with tenancy = true", r.Store.Name)
	}
}

// warnOfFilters warns of the filters that the table itself sets.
func warnOfFilters(t *table, r Reactor) {
	warn := func(key string, filters []string) {
		for _, hint := range r.Store.FilterHints(filters) {
			if t.has(key) {
				t.warnf(key, "%s", hint)
			}
		}
	}
	warn("filters", r.Durable.Filters)
	warn("allow_emit", r.Grants.AllowEmit)
	warn("allow_read", r.Grants.AllowRead)
}

// warnOfPitfalls warns of valid settings that are unlikely to do what the user wants.
func warnOfPitfalls(t *table, r Reactor) {
	waits := slices.ContainsFunc(r.Durable.BackOff, func(wait time.Duration) bool { return wait > 0 })
	hasError := slices.ContainsFunc(*t.problems, func(p Problem) bool {
		return !p.Warning && (p.Place == t.place || p.Place == "[defaults]") && (p.Key == "backoff" || p.Key == "max_deliver")
	})
	if r.Durable.MaxDeliver <= 0 && !waits && !hasError {
		t.warnf("backoff", `with no backoff and no max_deliver, a failing event is retried at full speed for ever; add backoff = ["1s", "5s", "30s"]`)
	}
	if r.Durable.Order != host.OrderNone && r.maxInFlight() == 1 {
		t.warnf("order", "gains nothing while max_ack_pending is 1, which already runs one event at a time in order; raise max_ack_pending, say to 256")
	}
	if r.Durable.Order == host.OrderStream && r.Sandbox.Concurrency > 1 {
		t.warnf("concurrency", `is %d, but order = "stream" runs one event at a time; set it to 1, or use order = "entity"`, r.Sandbox.Concurrency)
	}
	if r.Durable.DeadLetters == host.KeepNone && t.has("dead_letter_retention") {
		t.warnf("dead_letter_retention", `has no effect with dead_letters = "none"; remove one of the two`)
	}
	if r.Durable.BackOffJitter > 0 && !waits && !hasError && t.has("backoff_jitter") {
		t.warnf("backoff_jitter", `has no effect without a wait to vary; add backoff = ["1s", "5s", "30s"]`)
	}
	if schedule := r.Durable.Schedule; (schedule == "" || strings.Contains(schedule, "@every")) && t.has("time_zone") && t.place != "[defaults]" {
		t.warnf("time_zone", `has no effect without a schedule by the clock; use one such as schedule = "0 2 * * *"`)
	}
	if r.IsBatched() {
		warnOfSmallWindow(t, r)
	} else if t.has("concurrency") && r.Sandbox.Concurrency > r.maxInFlight() && r.Durable.Order != host.OrderStream {
		t.warnf("concurrency", "is %d, but max_ack_pending lets only %d run at once; raise max_ack_pending", r.Sandbox.Concurrency, r.maxInFlight())
	}
}
