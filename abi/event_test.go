package abi

import "testing"

func TestDecode(t *testing.T) {
	for _, test := range []struct {
		codec, data string
		want        Status
	}{
		{"json", `{"cents":5}`, Ack},
		{"", `{"cents":5}`, Ack},
		{"json", `{"cents":"5"}`, Term},
		{"json", ``, Term},
		{"msgpack", `{"cents":5}`, Term},
	} {
		var order struct{ Cents int }
		err := (&Event{Codec: test.codec, Data: []byte(test.data)}).Decode(&order)
		if StatusOf(err) != test.want || err == nil && order.Cents != 5 {
			t.Errorf("%+v: got %+v, %v", test, order, err)
		}
	}
}

func TestDecodeIntoANonPointerDoesNotTerm(t *testing.T) {
	if err := (&Event{Data: []byte(`1`)}).Decode(0); StatusOf(err) != Nak {
		t.Errorf("got %v, want an error that Naks", err)
	}
}
