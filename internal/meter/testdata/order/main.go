//go:build wasip1

// Order is a guest that decodes a 200-byte JSON order.
package main

import "encoding/json"

var input = []byte(`{"id":"ord-2024-000123","customer":"ada@example.com","currency":"EUR","total":12950,"express":true,` +
	`"items":[{"sku":"KB-104-UK","quantity":1,"price":9950},{"sku":"CABLE-2M","quantity":2,"price":1500}]}`)

type order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	Currency string `json:"currency"`
	Total    int32  `json:"total"`
	Express  bool   `json:"express"`
	Items    []struct {
		SKU      string `json:"sku"`
		Quantity int32  `json:"quantity"`
		Price    int32  `json:"price"`
	} `json:"items"`
}

// decode returns the sum of the order's items, or -1.
//
//go:wasmexport decode
func decode() int32 {
	var o order
	if err := json.Unmarshal(input, &o); err != nil {
		return -1
	}
	var sum int32
	for _, item := range o.Items {
		sum += item.Quantity * item.Price
	}
	return sum
}

func main() {}
