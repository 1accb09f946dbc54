//go:build !unix

package workdir

import "io/fs"

func ownedByUs(fs.FileInfo) bool { return false }
