package plugin_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/rita-host/rita-host/abi"
	"github.com/rita-host/rita-host/host/plugin"
)

// Call gives guests a function of the program, here a database query. A guest in Go would write
//
//	reply, err := sdk.Call(ctx, &sdk.Message{Subject: "db.email", Data: []byte("customer.7")})
func ExampleGrants_call() {
	ctx := context.Background()
	emails := map[string]string{"customer.7": "ada@example.com"} // In place of a *sql.DB.
	query := func(_ context.Context, request *abi.Message) (*abi.Message, error) {
		fmt.Printf("%s for %s\n", request.Subject, request.Data)
		email, found := emails[string(request.Data)]
		if !found {
			return nil, abi.CodeNotFound // The guest gets sdk.ErrNotFound.
		}
		return &abi.Message{Data: []byte(email)}, nil
	}

	// This guest makes the call above, and fails unless it gets a reply.
	wasm, err := os.ReadFile("../../testdata/wat/call.wasm")
	if err != nil {
		log.Fatal(err)
	}
	guest, err := plugin.Load(ctx, wasm, plugin.Config{Grants: plugin.Grants{AllowCall: []string{"db.*"}, Call: query}})
	if err != nil {
		log.Fatal(err)
	}
	defer guest.Close()
	fmt.Println(abi.StatusOf(guest.Handle(ctx, &abi.Event{Entity: "order.1", Type: "order-shipped"})))
	// Output:
	// db.email for customer.7
	// ack
}
