package plugin

import (
	"errors"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin/internal/egress"
)

// maxHTTPRequestSize leaves room for the framing of the largest body and head,
// so that their own limits are the ones reported.
const maxHTTPRequestSize = egress.MaxBodySize + 4*egress.MaxHeadSize

func (c *call) fetch(request []byte) ([]byte, *abi.ImportError) {
	var req abi.Request
	if err := parseUpTo(maxHTTPRequestSize, request, req.ParseFrame); err != nil {
		return nil, err
	}
	ctx, cancel := c.watch.bound()
	defer cancel()
	resp, err := c.http.Do(ctx, &req)
	if refusal, ok := errors.AsType[*egress.Refusal](err); ok {
		return nil, c.refuse(refusal.Key, refusal.Value, refusal.Reason)
	}
	if err != nil {
		return nil, importError(err)
	}
	return resp.AppendFrame(nil), nil
}
