package abi

// HistoryRequest is the request of [ImportHistory].
type HistoryRequest struct {
	Entity string
	// After is 0 for the first page, and then the previous page's Next.
	After uint64
	// Cause is as in [FollowUp].
	Cause int64
}

// HistoryPage is the reply of [ImportHistory].
type HistoryPage struct {
	// Events are oldest first.
	Events []*Event
	// Next is 0 on the last page.
	Next uint64
}

// The tags of a history request, and the tag that a page adds to a batch frame.
const (
	tagHistoryEntity = 1
	tagHistoryAfter  = 2
	tagHistoryCause  = 3

	tagHistoryNext = 2
)

// AppendFrame appends the request's frame to frame.
func (r *HistoryRequest) AppendFrame(frame []byte) []byte {
	frame = appendField(frame, tagHistoryEntity, r.Entity)
	frame = appendNumber(frame, tagHistoryAfter, r.After)
	return appendNumber(frame, tagHistoryCause, uint64(r.Cause))
}

// ParseFrame fills an empty request from a frame.
func (r *HistoryRequest) ParseFrame(frame []byte) error {
	f := fields{frame: frame}
	for f.next() {
		switch f.tag {
		case tagHistoryEntity:
			r.Entity = f.text()
		case tagHistoryAfter:
			r.After = f.number()
		case tagHistoryCause:
			r.Cause = int64(f.number())
		}
	}
	return f.err
}

// AppendFrame appends the page's frame to frame.
func (p *HistoryPage) AppendFrame(frame []byte) []byte {
	return (&Batch{Events: p.Events}).AppendFrame(appendNumber(frame, tagHistoryNext, p.Next))
}

// ParseFrame fills an empty page from a frame. The events' Data points into frame.
func (p *HistoryPage) ParseFrame(frame []byte) error {
	f := fields{frame: frame}
	for f.next() {
		switch f.tag {
		case tagBatchEvent:
			ev := new(Event)
			p.Events, f.err = append(p.Events, ev), ev.ParseFrame(f.bytes())
		case tagHistoryNext:
			p.Next = f.number()
		}
	}
	return f.err
}
