// Command tools installs the programs and providers that the Makefile's targets
// need, unless they are there already, and prints the directory that holds them.
//
//	go run ./internal/dev/tools demo|test|lint|aws|oldest|bench ...
package main

import (
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"

	"github.com/gofrs/flock"

	"github.com/manent-deployer/tfdeploy/internal/dev/tools/toolsdir"
)

func main() {
	log.SetFlags(0)
	log.SetPrefix("tools: ")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(toolsdir.Path())
}

func run(ctx context.Context, names []string) error {
	var wanted []tool
	for _, name := range names {
		if groups[name] == nil {
			return fmt.Errorf("no group %q; the groups are %q", name, slices.Sorted(maps.Keys(groups)))
		}
		wanted = append(wanted, groups[name]...)
	}
	if err := os.MkdirAll(toolsdir.Path(), 0o755); err != nil {
		return err
	}
	lock := flock.New(toolsdir.Path("lock"))
	if err := lock.Lock(); err != nil {
		return err
	}
	defer lock.Close()
	for _, tool := range wanted {
		if err := tool.install(ctx); err != nil {
			return err
		}
	}
	return nil
}
