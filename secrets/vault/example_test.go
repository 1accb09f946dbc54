package vault_test

import (
	"context"
	"fmt"
	"log"

	"github.com/manent-deployer/tfdeploy/secrets"
	"github.com/manent-deployer/tfdeploy/secrets/vault"
)

func Example() {
	source, err := vault.New(vault.Config{
		Address:    "https://vault.example:8200",
		Kubernetes: &vault.Kubernetes{Role: "deployer"},
	})
	if err != nil {
		log.Fatal(err)
	}

	// References are checked now. Vault is first asked when a deploy needs a secret.
	_, err = secrets.New(map[string]string{
		"db-password": "vault:secret/data/platform#password",
		"cloud-key":   "vault:secret/data/platform",
	}, secrets.WithScheme("vault", source))
	fmt.Println(err)
	// Output: secret "cloud-key": a Vault reference is API-PATH#FIELD, as in secret/data/app#password
}

func ExampleNew() {
	source, err := vault.New(vault.Config{}) // from the VAULT_* environment
	if err != nil {
		log.Fatal(err)
	}
	resolver, err := secrets.New(
		map[string]string{"db": "file:db.txt", "deployer-key": "vault:secret/data/platform#key"},
		secrets.WithScheme("vault", source),
		secrets.WithBaseDir("/run/secrets"), // for relative paths; the default is the working directory
	)
	if err != nil {
		log.Fatal(err)
	}
	if _, err := resolver.Secret(context.Background(), "deployer-key"); err != nil {
		log.Fatal(err)
	}
}
