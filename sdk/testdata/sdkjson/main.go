// A guest that reads the order with sdkjson.
package main

import (
	"context"

	"github.com/rita-host/rita-host/sdk"
	"github.com/rita-host/rita-host/sdk/sdkjson"
	"github.com/rita-host/rita-host/sdk/testdata/order"
)

func init() { sdk.HandleType("order-placed", check) }

func main() {}

func check(_ context.Context, ev *sdk.Event) error {
	var o order.Order
	if err := sdkjson.Read(ev, func(r *sdkjson.Reader) { readOrder(r, &o) }); err != nil {
		return err
	}
	if !o.AddsUp() {
		return sdk.ErrUnprocessable
	}
	return nil
}

func readOrder(r *sdkjson.Reader, o *order.Order) {
	for key := range r.Object() {
		switch key {
		case "id":
			o.ID = r.Text()
		case "email":
			o.Email = r.Text()
		case "currency":
			o.Currency = r.Text()
		case "cents":
			o.Cents = r.Int()
		case "gift":
			o.Gift = r.Bool()
		case "items":
			for range r.Array() {
				o.Items = append(o.Items, readItem(r))
			}
		}
	}
}

func readItem(r *sdkjson.Reader) (item order.Item) {
	for key := range r.Object() {
		switch key {
		case "sku":
			item.SKU = r.Text()
		case "quantity":
			item.Quantity = r.Int()
		case "cents":
			item.Cents = r.Int()
		}
	}
	return item
}
