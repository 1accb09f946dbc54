package bundle

import (
	"fmt"
	"slices"
	"strings"

	"github.com/manent-deployer/tfdeploy/internal/fault"
	"github.com/manent-deployer/tfdeploy/internal/module"
	"github.com/manent-deployer/tfdeploy/internal/provider"
	"github.com/manent-deployer/tfdeploy/internal/tf"
)

// A LockFile explains what is wrong with a module's lock file, for one engine.
type LockFile struct {
	// Locks is nil if the module has no lock file.
	Locks   []module.Lock
	Program tf.Program
}

func (l LockFile) find(address string) (module.Lock, bool) {
	if i := slices.IndexFunc(l.Locks, func(lock module.Lock) bool { return lock.Address == address }); i >= 0 {
		return l.Locks[i], true
	}
	return module.Lock{}, false
}

// isForeign reports whether a provider is from the other engine's registry.
func (l LockFile) isForeign(address string) bool {
	return strings.HasPrefix(address, module.DefaultRegistry(!l.Program.IsTofu())+"/")
}

// Unlocked is the error for a provider that needer needs, and that has no entry.
func (l LockFile) Unlocked(address, needer string) *fault.Error {
	_, name, _ := strings.Cut(address, "/")
	namesake := slices.IndexFunc(l.Locks, func(lock module.Lock) bool { return strings.HasSuffix(lock.Address, "/"+name) })
	switch {
	case namesake >= 0 && l.isForeign(l.Locks[namesake].Address):
		return fault.New(fault.LockFile, "the lock file was written by the other engine, and has no entry for %s, which %s needs",
			address, l.Program.Product).Advise(l.Advice())
	case namesake >= 0 && l.isForeign(address):
		return fault.New(fault.LockFile, "the state was written by the other engine, and names provider %s, which %s has as %s; nothing was applied",
			address, l.Program.Product, l.Locks[namesake].Address).
			Advise(fmt.Sprintf("deploy with the engine that wrote it, or move it over once with `%s state replace-provider %s %s`",
				l.Program.Command(), address, l.Locks[namesake].Address))
	}
	return fault.New(fault.LockFile, "the lock file has no entry for provider %s, which %s needs", address, needer).
		Advise("keep it in required_providers, " + l.Advice())
}

// Unfit is the error for a command that found the entries at odds with the module.
func (l LockFile) Unfit(failure *tf.Failure) *fault.Error {
	return tf.Quote(fault.New(fault.LockFile, "the lock file does not fit the module's requirements"), failure.Outcome).
		Advise("delete the entries that are out of date, " + l.Advice())
}

func (l LockFile) checksumMismatch(lock module.Lock) *fault.Error {
	return fault.New(fault.LockFile, "provider %s %s for %s matches no checksum in the lock file, and was not run", lock.Address, lock.Version, provider.Platform).
		Advise("if the lock file was made for another platform, " + l.Advice() + "; otherwise the package was changed at its source")
}

// Advice is how to write the entries anew.
func (l LockFile) Advice() string {
	return fmt.Sprintf("run `%s providers lock -platform=%s` in the module, and pack it again", l.Program.Command(), provider.Platform)
}
