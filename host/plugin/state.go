package plugin

import (
	"bytes"
	"slices"
	"time"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/limit"
)

const (
	maxKeySize   = limit.StateKey
	maxValueSize = limit.StateValue
	maxTTL       = limit.StateTTL
)

func (c *call) getState(request []byte) ([]byte, *abi.ImportError) {
	key, reqErr := parseKey(request)
	if reqErr = c.checkStateRequest(reqErr); reqErr != nil {
		return nil, reqErr
	}
	ctx, cancel := c.watch.waitContext()
	defer cancel()
	entry, err := c.state.Get(ctx, c.event.Tenant, key)
	if err != nil {
		return nil, stateError("read", key, err)
	}
	return (&abi.Entry{Value: entry.Value, Revision: entry.Revision}).AppendFrame(nil), nil
}

func (c *call) putState(request []byte) ([]byte, *abi.ImportError) {
	write, reqErr := parseWrite(request)
	if reqErr = c.checkStateRequest(reqErr); reqErr != nil {
		return nil, reqErr
	}
	ctx, cancel := c.watch.waitContext()
	defer cancel()
	revision, err := c.state.Put(ctx, c.event.Tenant, write)
	if err != nil {
		return nil, stateError("write", write.Key, err)
	}
	return (&abi.Entry{Revision: revision}).AppendFrame(nil), nil
}

func (c *call) deleteState(request []byte) ([]byte, *abi.ImportError) {
	key, reqErr := parseKey(request)
	if reqErr = c.checkStateRequest(reqErr); reqErr != nil {
		return nil, reqErr
	}
	ctx, cancel := c.watch.waitContext()
	defer cancel()
	if err := c.state.Delete(ctx, c.event.Tenant, key); err != nil {
		return nil, stateError("delete", key, err)
	}
	return nil, nil
}

// checkStateRequest returns the request's error if there is one, and otherwise checks
// that state is granted and has one tenant.
func (c *call) checkStateRequest(reqErr *abi.ImportError) *abi.ImportError {
	if reqErr == nil && c.state == nil {
		return c.refuse("kv", "true", "state is not granted; set kv = true")
	}
	otherTenant := func(ev *abi.Event) bool { return ev.Tenant != c.event.Tenant }
	if reqErr == nil && c.batch != nil && slices.ContainsFunc(c.batch.Events, otherTenant) {
		return failf(abi.CodeInvalid, "state is private to a tenant, and this batch has several; give each tenant its own batches")
	}
	return reqErr
}

func parseKey(request []byte) (string, *abi.ImportError) {
	var entry abi.Entry
	if err := parseRequest(request, entry.ParseFrame); err != nil {
		return "", err
	}
	return entry.Key, checkKey(entry.Key)
}

func parseWrite(request []byte) (write abi.Write, err *abi.ImportError) {
	switch err = parseRequest(request, write.ParseFrame); {
	case err != nil:
		return write, err
	case len(write.Value) > maxValueSize:
		return write, failf(abi.CodeLimit, "the value is %d bytes; the limit is %s", len(write.Value), byteSize(maxValueSize))
	case write.TTL > maxTTL:
		return write, failf(abi.CodeLimit, "the TTL is %v; the limit is 365 days: shorten it, or leave it out", write.TTL)
	}
	write.TTL = (write.TTL + time.Second - 1).Truncate(time.Second)
	write.Value = bytes.Clone(write.Value) // it points into the guest's memory
	return write, checkKey(write.Key)
}

func checkKey(key string) *abi.ImportError {
	if len(key) > maxKeySize {
		return failf(abi.CodeLimit, "the key is %d bytes; the limit is %s: use a hash of it", len(key), byteSize(maxKeySize))
	}
	return nil
}

// stateError puts the key last, because a long message is truncated.
func stateError(verb, key string, err error) *abi.ImportError {
	return failf(importError(err).Code, "cannot %s state: %v (key %q)", verb, err, key)
}
