// Package approval holds what both runners must agree on about waiting for a yes.
package approval

import "time"

// DefaultTimeout is when silence becomes a no, unless a rollout says otherwise.
const DefaultTimeout = 72 * time.Hour
