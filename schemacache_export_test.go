package tfdeploy

// WithSchemaCacheForAll is [WithSchemaCache], even for providers too small to gain.
func WithSchemaCacheForAll() Option {
	return func(s *settings) error { s.schemaCache = schemaCacheSettings{on: true, anySize: true}; return nil }
}

// WithoutSchemaCache undoes [WithSchemaCache].
func WithoutSchemaCache() Option {
	return func(s *settings) error { s.schemaCache = schemaCacheSettings{}; return nil }
}
