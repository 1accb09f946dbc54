package tf

import (
	"os"

	"github.com/manent-deployer/tfdeploy/internal/engine"
)

const (
	blockSize = 4 << 10
	trimEvery = 64 << 10
	// reserve is the room that is held ahead of the output, so that an apply can
	// still say how it ended after something else has filled the disk.
	reserve = 256 << 10
)

// A trimmer keeps a running engine's output from filling its disk, by giving back
// the blocks under progress messages, such as a provisioner's lines. They then read as zeros.
//
// A filter between the engine and the file would be simpler, but its death would kill the engine.
type trimmer struct {
	log *os.File
	// The noise that is yet to be trimmed lies between start and end.
	start, end int64
	reservedAt int64
}

func newTrimmer(log *os.File) *trimmer {
	engine.Allocate(log, 0, reserve)
	return &trimmer{log: log}
}

// pass is told of each line, in order.
func (t *trimmer) pass(end int64, noise bool) {
	if noise {
		t.end = end
	}
	if !noise || t.end-t.start >= trimEvery {
		t.trim()
	}
	if !noise {
		t.start, t.end = end, end
	}
	if end-t.reservedAt >= trimEvery {
		engine.Allocate(t.log, end, reserve)
		t.reservedAt = end
	}
}

// trim spares the last newline, which parts the hole from the next message.
func (t *trimmer) trim() {
	from, to := (t.start+blockSize-1)/blockSize*blockSize, (t.end-1)/blockSize*blockSize
	if from < to {
		engine.PunchHole(t.log, from, to-from)
		t.start = to
	}
}
