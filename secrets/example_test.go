package secrets_test

import (
	"context"
	"fmt"
	"log"

	"github.com/manent-deployer/tfdeploy/secrets"
)

func Example() {
	resolver, err := secrets.New(map[string]string{
		"db-password": "file:db-password.txt",
		"cloud-key":   "env:CLOUD_KEY",
	}, secrets.WithBaseDir("testdata"))
	if err != nil {
		log.Fatal(err)
	}

	// A deployer makes this call for a parameter such as secret_var.password: db-password.
	password, err := resolver.Secret(context.Background(), "db-password")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%q\n", password)
	// Output: "only-an-example\n"
}
