package schemacache

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"
)

// A cached schema is a zip file, for its checksums. It holds a manifest and the
// provider's two responses as they came.
const (
	formatVersion    = 1
	fileName         = "schema.zip"
	manifestMember   = "manifest.json"
	typesMember      = "types.pb"
	identitiesMember = "identities.pb"
)

var errDamaged = errors.New("the cached schema is damaged")

type manifest struct {
	Version       int  `json:"version"`
	Gains         bool `json:"gains"` // if not, the responses are empty
	Protocol      int  `json:"protocol"`
	HasIdentities bool `json:"has_identities"`
}

// schema is a provider's answers to the two schema calls.
type schema struct {
	manifest
	types, identities []byte
}

func (s *schema) write(dir string) error {
	file, err := os.Create(filepath.Join(dir, fileName))
	if err != nil {
		return err
	}
	return errors.Join(s.pack(zip.NewWriter(file)), file.Close())
}

func (s *schema) pack(archive *zip.Writer) error {
	s.Version = formatVersion
	described, err := json.Marshal(s.manifest)
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{manifestMember: described, typesMember: s.types, identitiesMember: s.identities} {
		member, err := archive.CreateHeader(&zip.FileHeader{Name: name, Method: zip.Store})
		if err != nil {
			return err
		}
		if _, err := member.Write(content); err != nil {
			return err
		}
	}
	return archive.Close()
}

// readSchema reads the file in dir, keeping only the named types.
func readSchema(dir string, types func() ([]string, error)) (*schema, error) {
	archive, err := zip.OpenReader(filepath.Join(dir, fileName))
	if err != nil {
		return nil, damaged(err)
	}
	defer archive.Close()

	var s schema
	described, err := fs.ReadFile(archive, manifestMember)
	if err = errors.Join(err, json.Unmarshal(described, &s.manifest)); err != nil {
		return nil, damaged(err)
	}
	if s.Version != formatVersion {
		return nil, damaged(fmt.Errorf("its format is %d, not %d", s.Version, formatVersion))
	}
	if !s.Gains {
		return nil, ErrNoGain
	}

	names, err := types()
	if err != nil {
		return nil, err
	}
	keep := map[string]bool{}
	for _, name := range names {
		keep[name] = true
	}
	if s.types, err = cutMember(archive, typesMember, keep, resourceSchemas, dataSourceSchemas, listSchemas); err != nil {
		return nil, damaged(err)
	}
	if s.identities, err = cutMember(archive, identitiesMember, keep, identitySchemas); err != nil {
		return nil, damaged(err)
	}
	return &s, nil
}

func cutMember(archive fs.FS, name string, keep map[string]bool, maps ...protowire.Number) ([]byte, error) {
	member, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer member.Close()
	return cut(member, keep, maps...)
}

func damaged(cause error) error { return fmt.Errorf("%w: %w", errDamaged, cause) }
