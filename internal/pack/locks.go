package pack

import (
	"slices"

	"github.com/manent-deployer/tfdeploy/internal/module"
)

// Unpinned returns the needed providers for which the module's own locks have no checksum.
func Unpinned(own, needed []module.Lock) []module.Lock {
	return slices.DeleteFunc(slices.Clone(needed), func(lock module.Lock) bool { return len(hashesOf(own, lock.Address)) > 0 })
}

// Uncovered returns the served providers whose checksums are all missing from the module's own locks.
func Uncovered(own, served []module.Lock) []module.Lock {
	return slices.DeleteFunc(slices.Clone(served), func(lock module.Lock) bool {
		return slices.ContainsFunc(hashesOf(own, lock.Address), func(hash string) bool { return slices.Contains(lock.Hashes, hash) })
	})
}

// VersionsOnly is a lock file without checksums, from which the engine locks the same versions anew.
func VersionsOnly(locks []module.Lock) []byte {
	var versions []module.Lock
	for _, lock := range locks {
		versions = append(versions, module.Lock{Address: lock.Address, Version: lock.Version})
	}
	return module.LockFileOf(versions)
}

func hashesOf(locks []module.Lock, address string) []string {
	for _, lock := range locks {
		if lock.Address == address {
			return lock.Hashes
		}
	}
	return nil
}
