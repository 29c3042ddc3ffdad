// A guest that reads an order with sdkjson.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdkjson"
)

type order struct {
	ID, Email, Currency string
	Cents               int64
	Gift                bool
	Items               []item
}

func (o *order) read(r *sdkjson.Reader) {
	for key := range r.Object() {
		switch key {
		case "ID":
			o.ID = r.Text()
		case "Email":
			o.Email = r.Text()
		case "Currency":
			o.Currency = r.Text()
		case "Cents":
			o.Cents = r.Int()
		case "Gift":
			o.Gift = r.Bool()
		case "Items":
			for range r.Array() {
				o.Items = append(o.Items, readItem(r))
			}
		}
	}
}

type item struct {
	SKU             string
	Quantity, Cents int64
}

func readItem(r *sdkjson.Reader) (it item) {
	for key := range r.Object() {
		switch key {
		case "SKU":
			it.SKU = r.Text()
		case "Quantity":
			it.Quantity = r.Int()
		case "Cents":
			it.Cents = r.Int()
		}
	}
	return it
}

func init() { sdk.HandleType("order-placed", check) }

func main() {}

func check(_ context.Context, ev *sdk.Event) error {
	var o order
	if err := sdkjson.Read(ev, o.read); err != nil {
		return err
	}
	for _, it := range o.Items {
		o.Cents -= it.Quantity * it.Cents
	}
	if len(o.Items) == 0 || o.Cents != 0 {
		return sdk.ErrUnprocessable
	}
	return nil
}
