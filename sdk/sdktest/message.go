package sdktest

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/inmem"
	"github.com/rita-host/rita-host/sdk"
)

// HandleCall sets the function that answers the handler's calls to every granted subject. It
// must return when ctx ends. To simulate a failure, it can return sdk.ErrNoResponders, or an
// *sdk.ServiceError with or without a reply. Any other error, like a call before the function is
// set, reaches the handler as sdk.ErrUnavailable unless it wraps another of the SDK's.
func (p *Plugin) HandleCall(service func(ctx context.Context, request *sdk.Message) (*sdk.Message, error)) {
	p.calls.service.Store(&service)
}

// fakeResponder answers calls in place of NATS.
type fakeResponder struct {
	service  atomic.Pointer[func(context.Context, *sdk.Message) (*sdk.Message, error)]
	requests inmem.Collector[abi.Message]
}

func (f *fakeResponder) answer(ctx context.Context, request *abi.Message) (*abi.Message, error) {
	f.requests.Add(*request)
	service := f.service.Load()
	if service == nil || *service == nil {
		return nil, errors.New("the test has no service; call HandleCall before Deliver")
	}
	reply, err := (*service)(ctx, &sdk.Message{Subject: request.Subject, Header: maps.Clone(request.Header), Data: slices.Clone(request.Data)})
	reply = cmp.Or(reply, &sdk.Message{})
	header := maps.Clone(reply.Header)
	if failure, ok := errors.AsType[*sdk.ServiceError](err); ok {
		header.Set("Nats-Service-Error-Code", failure.Code)
		header.Set("Nats-Service-Error", failure.Description)
	} else if err != nil {
		return nil, err
	}
	return &abi.Message{Subject: request.Subject, Header: header, Data: reply.Data}, ctx.Err()
}

func guestMessages(messages []abi.Message) (converted []sdk.Message) {
	for _, msg := range messages {
		converted = append(converted, sdk.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data})
	}
	return converted
}
