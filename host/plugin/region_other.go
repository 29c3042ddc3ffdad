//go:build !unix

package plugin

// region is a slice of the Go heap, on systems with no mmap.
type region struct {
	held  []byte
	limit int
}

func reserve(size int) (region, error) {
	return region{held: []byte{}, limit: size}, nil
}

// grow returns the first size bytes, ready for use.
func (r *region) grow(size int) ([]byte, error) {
	if size > cap(r.held) {
		r.held = append(make([]byte, 0, max(size, min(2*cap(r.held), r.limit))), r.held...)
	}
	r.held = r.held[:size]
	return r.held, nil
}

func (r *region) release() { r.held = nil }
