package events

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/internal/rita"
)

// IsCloudEvent reports whether the members are those of a CloudEvent in the JSON format.
func IsCloudEvent(members []Member) bool { return HasKey(members, "specversion") }

// parseCloudEvent returns a CloudEvent as a message in structured mode, with no subject.
func parseCloudEvent(members []Member, extraKeys []string) (*Message, error) {
	var object []byte
	separator := byte('{')
	for _, member := range members {
		if slices.Contains(extraKeys, member.Key) {
			continue
		}
		if member.Key == "expect" && member.Value[0] == '{' {
			return nil, errIsCase
		}
		key, _ := json.Marshal(member.Key) // Every string has a JSON form.
		object = append(append(append(append(object, separator), key...), ':'), member.Value...)
		separator = ','
	}
	body, err := CompactData(append(object, '}'))
	if err != nil {
		return nil, err
	}
	m := &Message{Message: rita.Message{Header: map[string][]string{"Content-Type": {rita.CloudEventsJSON}}, Data: body}}
	m.cloudEvent, err = rita.ParseCloudEvent(m.Message)
	return m, err
}

// fromCloudEvent returns the event that a CloudEvent is in a store of this layout.
func fromCloudEvent(ce *rita.CloudEvent, layout rita.Layout) (*abi.Event, error) {
	var event abi.Event
	ce.Fill(&event)
	switch {
	case layout.CloudEvents:
		return &event, nil
	case layout.Plain != "":
		return nil, fmt.Errorf(`this is a CloudEvent, which the store of the stream %s does not decode; add format = "cloudevents" to its [[store]]`, layout.Plain)
	case ce.Attributes["subject"] == "":
		return nil, errors.New(`the CloudEvent has no subject, which is its entity in a Rita store; add one such as "subject": "order.1001", or use a store with format = "cloudevents"`)
	}
	// The store drops an event whose ID it has seen, and a CloudEvent's is unique only within its source.
	event.Meta["id"], event.ID = event.ID, ce.Attributes["source"]+" "+event.ID
	if layout.Tenancy {
		event.Tenant = ce.Attributes["tenant"]
	}
	if err := rita.CheckEvent(&event); err != nil {
		return nil, fmt.Errorf("the CloudEvent does not fit a Rita store, where its subject is the entity: %w", err)
	}
	return &event, nil
}
