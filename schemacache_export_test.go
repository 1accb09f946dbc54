package tfdeploy

import (
	"github.com/manent-deployer/tfdeploy/internal/target"
)

// WithSchemaCacheForAll is [WithSchemaCache], even for providers too small to gain.
func WithSchemaCacheForAll() Option {
	return func(s *settings) error { s.schemaCache = target.SchemaCache{On: true, AnySize: true}; return nil }
}

// WithoutSchemaCache undoes [WithSchemaCache].
func WithoutSchemaCache() Option {
	return func(s *settings) error { s.schemaCache = target.SchemaCache{}; return nil }
}
