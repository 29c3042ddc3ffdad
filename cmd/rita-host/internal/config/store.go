package config

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rita-host/rita-host/host"
	"github.com/rita-host/rita-host/internal/invalid"
	"github.com/rita-host/rita-host/internal/rita"
)

const (
	maxReplicas    = 5
	maxEntityToken = 255

	minStreamSize, maxStreamSize = 1 << 20, 1 << 50
)

// Store is one [[store]].
type Store struct {
	Name     string
	Tenancy  bool
	Replicas int
	// Stream names a plain stream, and is empty for a Rita store.
	Stream      string
	EntityToken int
	Format      string
	// These are 0 unless the file chooses a size.
	MaxBytes, DeadLettersMaxBytes int64
}

// StreamName returns the stream that holds the events and the consumers.
func (s Store) StreamName() string { return cmp.Or(s.Stream, "ES_"+s.Name) }

// IsDeclared reports whether the store comes from a file, and is not a stand-in for one.
func (s Store) IsDeclared() bool { return s.Replicas > 0 }

// Layout returns the layout in which the store's messages are decoded.
func (s Store) Layout() rita.Layout {
	return rita.Layout{Store: s.Name, Tenancy: s.Tenancy, Plain: s.Stream, EntityToken: s.EntityToken, CloudEvents: s.Format == "cloudevents"}
}

// CheckAppend returns an error if the store is read-only.
func (s Store) CheckAppend() error {
	if s.Stream == "" {
		return nil
	}
	return fmt.Errorf("the store %q is the plain stream %s, whose subjects and format belong to its own publishers, so rita-host only reads it", s.Name, s.Stream)
}

// CheckDurable validates a reactor's config for the store.
func (s Store) CheckDurable(cfg host.ReactorConfig) Problems {
	return validationProblems(cfg.Validate(s.Config()))
}

// Config returns the store's settings as the library takes them.
func (s Store) Config() host.StoreConfig {
	return host.StoreConfig{
		Name: s.Name, Tenancy: s.Tenancy, Replicas: s.Replicas, Stream: s.Stream, EntityToken: s.EntityToken, Format: s.Format,
		MaxBytes: s.MaxBytes, DeadLettersMaxBytes: s.DeadLettersMaxBytes,
	}
}

// Store returns the store of that name, or for "" the default store.
func (f *File) Store(name string) (Store, error) {
	if name == "" && f.Defaults.Store.Name != "" {
		return f.Defaults.Store, nil
	}
	var names []string
	for _, store := range f.Stores {
		if store.Name == name {
			return store, nil
		}
		names = append(names, store.Name)
	}
	if name == "" {
		return Store{}, fmt.Errorf("there are several stores (%s) and [defaults] names none", strings.Join(names, ", "))
	}
	return Store{}, fmt.Errorf("no [[store]] is named %q; the file has: %s", name, strings.Join(names, ", "))
}

func (f *File) readStores(root *table) {
	tables := root.tables("store")
	if !root.has("store") || len(tables) == 0 && len(f.Problems) == 0 {
		root.errorf("", `the file has no store; add [[store]] and below it name = "orders"`)
	}
	for _, t := range tables {
		store := Store{Replicas: 1}
		named := readName(t, &store.Name)
		t.boolean("tenancy", &store.Tenancy)
		t.integer("replicas", 1, maxReplicas, &store.Replicas)
		if t.text("stream", &store.Stream) && store.Stream == "" {
			t.errorf("stream", "is empty; name an existing JetStream stream, or remove the key for a Rita store")
		}
		t.integer("entity_token", 1, maxEntityToken, &store.EntityToken)
		t.text("format", &store.Format)
		readParsed(t, "max_bytes", wantSize, sizeWithin(minStreamSize, maxStreamSize), &store.MaxBytes)
		readParsed(t, "dead_letters_max_bytes", wantSize, sizeWithin(minStreamSize, maxStreamSize), &store.DeadLettersMaxBytes)
		t.refuseUnknownKeys()
		if store.Stream != "" && t.has("replicas") {
			t.warnf("replicas", "has no effect on a plain stream, which is never created here; remove the key")
		} else if store.Replicas > 1 && f.NATS.Embedded.DataDir != "" {
			t.errorf("replicas", "is %d, but the embedded server is a single node; remove the key, or set url in [nats] to a cluster", store.Replicas)
		}
		if !named {
			continue
		}
		for _, problem := range validationProblems(store.Config().Validate()) {
			t.errorf(problem.Key, "%s", problem.Message)
		}
		if slices.ContainsFunc(f.Stores, func(other Store) bool { return other.Name == store.Name }) {
			t.errorf("name", "two stores have this name; remove or rename one")
			continue
		}
		f.Stores = append(f.Stores, store)
	}
}

func readName(t *table, name *string) bool {
	if isText := t.text("name", name); *name == "" && (isText || !t.has("name")) {
		t.errorf("name", `is missing; add name = "..."`)
	}
	return *name != ""
}

// keyOf returns the key of a field that a validation error names. The error for a
// grant has the key already.
func keyOf(field string) string {
	if i := slices.IndexFunc(Settings, func(s Setting) bool { return s.Field == field }); i >= 0 {
		return Settings[i].Key
	}
	storeKeys := map[string]string{"Name": "name", "Replicas": "replicas", "Stream": "stream", "EntityToken": "entity_token", "Format": "format", "Tenancy": "tenancy", "MaxBytes": "max_bytes"}
	return cmp.Or(storeKeys[field], field)
}

// validationProblems converts the error of a Validate method to problems with the file's keys.
func validationProblems(err error) Problems {
	if err == nil {
		return nil
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		var problems Problems
		for _, each := range joined.Unwrap() {
			problems = append(problems, validationProblems(each)...)
		}
		return problems
	}
	if fieldErr, ok := errors.AsType[*invalid.Error](err); ok {
		return Problems{{Key: keyOf(fieldErr.Field), Message: fieldErr.Problem}}
	}
	return Problems{{Message: err.Error()}}
}
