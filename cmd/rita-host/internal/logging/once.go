package logging

// Once keeps a check that is repeated from logging the same error each time.
// The zero value is ready to use.
type Once struct{ last string }

// IsNew takes each check's result, and says whether it is an error other than
// that of the check before.
func (o *Once) IsNew(err error) bool {
	last := o.last
	if o.Reset(); err == nil {
		return false
	}
	o.last = err.Error()
	return o.last != last
}

// Reset makes any error new again.
func (o *Once) Reset() { o.last = "" }
