package plugin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

// maxReplySize bounds the frame of a call's reply.
const maxReplySize = 2 << 20

func (c *call) publish(request []byte) ([]byte, *abi.ImportError) {
	req, err := c.parseMessage(request, "allow_publish", c.allowPublish)
	if err != nil {
		return nil, err
	}
	return nil, c.enqueue(abi.ImportPublish, req.Cause, len(request), func(box *outbox, cause *abi.Event) *abi.ImportError {
		if err := box.checkDepth(cause, req.Subject); err != nil {
			return err
		}
		if c.publisher == nil {
			return failf(abi.CodeUnavailable, "the host has nowhere to publish messages; set Grants.Publisher")
		}
		if err := box.reserve("publish", "messages", len(box.messages), len(request)); err != nil {
			return err
		}
		box.addMessage(cause, &req.Message)
		return nil
	})
}

// addMessage gives a message its ID and the headers that name its cause.
func (o *outbox) addMessage(cause *abi.Event, msg *abi.Message) {
	occurrence := 0
	for _, earlier := range o.messages {
		if earlier.Subject == msg.Subject {
			occurrence++
		}
	}
	maps.DeleteFunc(msg.Header, func(name string, _ []string) bool { return isCauseKey(name) })
	header := map[string][]string{"Nats-Msg-Id": {deriveID("publish", cause, msg.Subject, strconv.Itoa(occurrence))}}
	for name, value := range causeMeta(cause, nil) {
		header[name] = []string{value}
	}
	maps.Copy(header, msg.Header)
	msg.Header = header
	o.messages = append(o.messages, msg)
}

func (c *call) request(request []byte) ([]byte, *abi.ImportError) {
	req, reqErr := c.parseMessage(request, "allow_call", c.allowCall)
	if reqErr != nil {
		return nil, reqErr
	}
	if c.answer == nil {
		return nil, failf(abi.CodeUnavailable, "the host has nothing that answers calls; set Grants.Call")
	}
	ctx, cancel := c.watch.waitContext()
	defer cancel()
	if req.Timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, req.Timeout)
		defer cancel()
	}
	reply, err := c.answer(ctx, &req.Message)
	switch {
	case errors.Is(err, abi.CodeDenied):
		return nil, c.refuse("allow_call", req.Subject, err.Error())
	case err != nil:
		return nil, importError(fmt.Errorf("the call of %s failed: %w", req.Subject, err))
	case reply == nil:
		return nil, nil
	}
	frame := reply.AppendFrame(nil)
	if len(frame) > maxReplySize {
		return nil, failf(abi.CodeLimit, "the reply of %s is %d bytes; the limit is %s", req.Subject, len(frame), byteSize(maxReplySize))
	}
	return frame, nil
}

// parseMessage returns a copy of a valid message whose subject is granted. key names the grant.
func (c *call) parseMessage(request []byte, key string, granted []string) (*abi.MessageRequest, *abi.ImportError) {
	req := new(abi.MessageRequest)
	if err := parseRequest(request, req.ParseFrame); err != nil {
		return nil, err
	}
	if err := rita.CheckMessage(&req.Message); err != nil {
		return nil, failf(abi.CodeInvalid, "%v", err)
	}
	for name := range req.Header {
		if strings.HasPrefix(strings.ToLower(name), "nats-") {
			return nil, failf(abi.CodeInvalid, "the header %s starts with Nats-, and such headers control the server; remove it", name)
		}
	}
	if err := rita.CheckUnreserved(req.Subject); err != nil {
		return nil, c.refuse(key, req.Subject, err.Error())
	}
	if len(granted) == 0 || !rita.Selects(granted, req.Subject) {
		return nil, c.refuse(key, req.Subject, fmt.Sprintf("the subject %s is not granted; add it to %s", req.Subject, key))
	}
	if len(req.Data) > maxDataSize {
		return nil, failf(abi.CodeLimit, "cannot send %d bytes of data; the limit is %s", len(req.Data), byteSize(maxDataSize))
	}
	req.Data = bytes.Clone(req.Data)
	return req, nil
}
