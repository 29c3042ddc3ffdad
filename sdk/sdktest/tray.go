package sdktest

import "sync"

// tray collects what a delivery produces, until its Result takes it.
type tray[T any] struct {
	mu    sync.Mutex
	items []T
}

func (t *tray[T]) add(item T) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.items = append(t.items, item)
}

func (t *tray[T]) take() []T {
	t.mu.Lock()
	defer t.mu.Unlock()
	items := t.items
	t.items = nil
	return items
}
