package install_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/manent-deployer/tfdeploy"
	"github.com/manent-deployer/tfdeploy/install"
	"github.com/manent-deployer/tfdeploy/internal/dev/testkit"
)

func eachMirror(t *testing.T, f func(t *testing.T, m *mirror)) {
	t.Parallel()
	for name, p := range products {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f(t, newMirror(t, p, p.program(version)))
		})
	}
}

func find(t *testing.T, engine tfdeploy.Engine, cache string) string {
	t.Helper()
	path, err := engine.Find(t.Context(), tfdeploy.EngineQuery{CacheDir: cache})
	must(t, err)
	return path
}

func (m *mirror) wantInstalled(t *testing.T, path string, downloads int32) {
	t.Helper()
	said, err := exec.Command(path, "version").Output()
	if want := m.name + " v" + version + "\n"; err != nil || string(said) != want {
		t.Errorf("%s said %q, %v; want %q", path, said, err, want)
	}
	if got := m.downloads.Load(); got != downloads {
		t.Errorf("%d downloads, want %d", got, downloads)
	}
}

func wantError(t *testing.T, err error, text string, transient bool) {
	t.Helper()
	if err == nil || !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(text)) {
		t.Fatalf("got %v, want an error with %q", err, text)
	}
	var marked interface{ Transient() bool }
	if got := errors.As(err, &marked) && marked.Transient(); got != transient {
		t.Errorf("transient is %t, want %t: %v", got, transient, err)
	}
}

func TestDownloadsOnce(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		cache := t.TempDir()
		find(t, m.engine(version), cache)
		m.wantInstalled(t, find(t, m.engine(version), cache), 1)
	})
}

func TestBadDownloadsInstallNothing(t *testing.T) {
	for name, c := range map[string]struct {
		spoil     func(t *testing.T, m *mirror)
		want      string
		transient bool
	}{
		"another signer": {want: "signature", spoil: func(t *testing.T, m *mirror) {
			m.files[m.signature], _ = signWithNewKey(t, m.files[m.sums])
		}},
		"not the maker's key": {want: "signature", spoil: func(_ *testing.T, m *mirror) { m.publicKey = "" }},
		"changed checksums": {want: "signature", spoil: func(_ *testing.T, m *mirror) {
			m.files[m.sums] = append(m.files[m.sums], '\n')
		}},
		"changed archive": {want: "checksum", spoil: func(t *testing.T, m *mirror) {
			m.files[m.archive] = m.pack(t, m.program(version)+"# changed\n")
		}},
		"another signed release": {want: "1.98.0", spoil: func(t *testing.T, m *mirror) {
			other := newMirror(t, m.product, m.program("1.98.0"))
			m.files, m.publicKey = other.files, other.publicKey
		}},
		"endless checksums": {want: "limit of 1 MiB", spoil: func(_ *testing.T, m *mirror) { m.files[m.sums] = make([]byte, 2<<20) }},
		"huge archive": {want: "limit of 256 MiB", spoil: func(_ *testing.T, m *mirror) {
			m.serveArchive = func(w http.ResponseWriter, _ []byte) { w.Header().Set("Content-Length", "300000000") }
		}},
		"unknown version": {want: "check that the version exists", spoil: func(_ *testing.T, m *mirror) { clear(m.files) }},
		"cut download":    {want: "cut", transient: true, spoil: func(_ *testing.T, m *mirror) { m.serveArchive = cutShort }},
		"server error": {want: "503", transient: true, spoil: func(_ *testing.T, m *mirror) {
			m.serveArchive = func(w http.ResponseWriter, _ []byte) { w.WriteHeader(http.StatusServiceUnavailable) }
		}},
		"dropped connection": {want: "EOF", transient: true, spoil: func(_ *testing.T, m *mirror) {
			m.serveArchive = func(http.ResponseWriter, []byte) { panic(http.ErrAbortHandler) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			eachMirror(t, func(t *testing.T, m *mirror) {
				c.spoil(t, m)
				m.url = strings.Replace(m.url, "://", "://user:mirror-password@", 1)
				cache := t.TempDir()
				_, err := m.engine(version).Find(t.Context(), tfdeploy.EngineQuery{CacheDir: cache})
				wantError(t, err, c.want, c.transient)
				if strings.Contains(err.Error(), "mirror-password") {
					t.Errorf("the error holds the password: %v", err)
				}
				if left, _ := filepath.Glob(filepath.Join(cache, "engines", "*", "*", "*")); left != nil {
					t.Errorf("left in the cache: %q", left)
				}
			})
		})
	}
}

func TestPrivateCertificateAuthority(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		server := httptest.NewUnstartedServer(http.StripPrefix("/engines", m))
		server.Config.ErrorLog = log.New(io.Discard, "", 0)
		server.StartTLS()
		defer server.Close()
		m.url = server.URL + "/engines/"

		_, err := m.engine(version).Find(t.Context(), tfdeploy.EngineQuery{CacheDir: t.TempDir()})
		wantError(t, err, "certificate", false)
		m.wantInstalled(t, find(t, m.engine(version, install.WithHTTPClient(server.Client())), t.TempDir()), 1)
	})
}

func TestFollowsRedirects(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		storage := m.url
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, storage+r.URL.Path, http.StatusFound)
		}))
		defer front.Close()
		m.url = front.URL
		m.wantInstalled(t, find(t, m.engine(version), t.TempDir()), 1)
	})
}

func TestDamagedProgramIsReplacedWithoutRunning(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		cache, trace := t.TempDir(), filepath.Join(t.TempDir(), "ran")
		path := find(t, m.engine(version), cache)
		must(t, os.WriteFile(path, fmt.Appendf(nil, "%s: > %q\n", m.program(version), trace), 0o755))

		m.wantInstalled(t, find(t, m.engine(version), cache), 2)
		if _, err := os.Stat(trace); err == nil {
			t.Error("the damaged program ran")
		}
	})
}

// TestMain makes the test program a host that installs an engine, when a test starts it as one.
func TestMain(m *testing.M) {
	binary := os.Getenv("RACER_BINARY")
	if binary == "" {
		os.Exit(m.Run())
	}
	site := &mirror{product: products[binary], url: os.Getenv("RACER_MIRROR"), publicKey: os.Getenv("RACER_KEY")}
	fmt.Println("started")
	path, err := site.engine(version).Find(context.Background(), tfdeploy.EngineQuery{CacheDir: os.Getenv("RACER_CACHE")})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}

func TestRacingProcessesDownloadOnce(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		allStarted, start := context.WithCancel(t.Context())
		defer start()
		m.mu.Lock()
		m.serveArchive = func(w http.ResponseWriter, archive []byte) {
			<-allStarted.Done()
			time.Sleep(200 * time.Millisecond) // for the last one to reach the lock
			_, _ = w.Write(archive)
		}
		m.mu.Unlock()
		env := append(os.Environ(), "RACER_BINARY="+m.binary, "RACER_MIRROR="+m.url, "RACER_KEY="+m.publicKey, "RACER_CACHE="+t.TempDir())
		racers := map[*exec.Cmd]io.Reader{}
		for range 2 {
			racer := exec.CommandContext(t.Context(), os.Args[0])
			racer.Env, racer.Stderr = env, os.Stderr
			said, err := racer.StdoutPipe()
			must(t, err)
			must(t, racer.Start())
			_, err = fmt.Fscanf(said, "started\n")
			must(t, err)
			racers[racer] = said
		}
		start()
		for racer, said := range racers {
			path, err := io.ReadAll(said)
			must(t, errors.Join(err, racer.Wait()))
			m.wantInstalled(t, strings.TrimSpace(string(path)), 1)
		}
	})
}

// A limit on the size of files stands in for a full disk. Either way, hc-install drops the error.
func TestAFailedWriteIsNotBlamedOnTheChecksum(t *testing.T) {
	t.Parallel()
	m := newMirror(t, products["terraform"], "")
	host := exec.CommandContext(t.Context(), "sh", "-c", `ulimit -f 0; exec "$0"`, os.Args[0])
	host.Env = append(os.Environ(), "RACER_BINARY="+m.binary, "RACER_MIRROR="+m.url, "RACER_KEY="+m.publicKey, "RACER_CACHE="+t.TempDir())
	if said, _ := host.CombinedOutput(); !strings.Contains(string(said), "no space left") {
		t.Errorf("got %s", said)
	}
}

func TestCancelEndsADownload(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		ctx, cancel := context.WithCancel(t.Context())
		m.serveArchive = func(http.ResponseWriter, []byte) {
			cancel()
			<-t.Context().Done()
		}
		if _, err := m.engine(version).Find(ctx, tfdeploy.EngineQuery{CacheDir: t.TempDir()}); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v, want a cancellation", err)
		}
	})
}

func TestArtifactVersion(t *testing.T) {
	eachMirror(t, func(t *testing.T, m *mirror) {
		cache := t.TempDir()
		ask := func(file string, engine tfdeploy.Engine) (string, error) {
			query := m.query(file)
			query.CacheDir = cache
			return engine.Find(t.Context(), query)
		}
		allowed := install.WithArtifactVersion()
		for file, engine := range map[string]tfdeploy.Engine{
			"\ufeffv" + version + "\r\n": m.engine("1.97.0", allowed),
			"\n":                         m.engine(version, allowed),
			"1.97.0":                     m.engine(version),
		} {
			path, err := ask(file, engine)
			must(t, err)
			m.wantInstalled(t, path, 1)
		}
		for file, want := range map[string]string{
			"latest": "not an exact version", "1.11": "not an exact version", ">= 1.9.0": "not an exact version",
			"1.11.5/../../x": "not an exact version", "1.11.5\n1.11.6": "not an exact version",
			"1.8.9": "too old", "": "the artifact has no .",
		} {
			_, err := ask(file, m.engine("", allowed))
			wantError(t, err, want, false)
		}
	})
}

func TestBadMirrorURL(t *testing.T) {
	for _, mirror := range []string{"engines", "/srv/engines", "file:///srv/engines", "http://"} {
		_, err := install.OpenTofu(version, install.WithMirror(mirror)).Find(t.Context(), tfdeploy.EngineQuery{CacheDir: t.TempDir()})
		wantError(t, err, "must be an http(s) URL", false)
	}
}

func TestAMirrorsPasswordNeedsHTTPS(t *testing.T) {
	offline := install.WithHTTPClient(&http.Client{Transport: &mirror{}})
	engine := install.OpenTofu(version, install.WithMirror("http://me:password@mirror.example"), offline)
	_, err := engine.Find(t.Context(), tfdeploy.EngineQuery{CacheDir: t.TempDir()})
	wantError(t, err, "use https", false)
}

// FuzzMirror serves other bytes in place of the files that are read before any signature is checked.
func FuzzMirror(f *testing.F) {
	const index = "/terraform/" + version + "/index.json"
	tofu, terraform := products["tofu"], products["terraform"]
	mirrors := []*mirror{newMirror(f, tofu, tofu.program(version)), newMirror(f, terraform, terraform.program(version))}
	f.Add(mirrors[1].files[index], []byte("0  a"), mirrors[0].files[mirrors[0].signature])
	f.Add([]byte(`{"builds": [null]}`), []byte{}, []byte{})
	f.Add(bytes.Replace(mirrors[1].files[index], []byte(`"version"`), []byte(`"other"`), 1), []byte{}, []byte{})
	f.Fuzz(func(t *testing.T, indexFile, sums, signature []byte) {
		for _, m := range mirrors {
			changed := &mirror{files: maps.Clone(m.files)}
			changed.files[index], changed.files[m.sums], changed.files[m.signature] = indexFile, sums, signature
			engine := m.engine(version, install.WithHTTPClient(&http.Client{Transport: changed}))
			if path, err := engine.Find(t.Context(), tfdeploy.EngineQuery{CacheDir: t.TempDir()}); err == nil {
				t.Errorf("installed %s without a valid signature", path)
			}
		}
	})
}

func TestFindsTheReleaseOnPath(t *testing.T) {
	for _, p := range products {
		m := newMirror(t, p, "")
		var dirs []string
		for _, program := range []string{"not a program", p.program("1.98.0"), p.program(version)} {
			dirs = append(dirs, t.TempDir())
			must(t, os.WriteFile(filepath.Join(dirs[len(dirs)-1], p.binary), []byte(program), 0o755))
		}
		t.Setenv("PATH", strings.Join(dirs, string(filepath.ListSeparator)))
		m.wantInstalled(t, find(t, m.engine(version), t.TempDir()), 0)
	}
}

func TestGivenBinary(t *testing.T) {
	t.Parallel()
	testkit.EachEngine(t, func(t *testing.T, e testkit.Engine) {
		said, err := exec.Command("env", "CHECKPOINT_DISABLE=1", e.Path, "version").Output()
		must(t, err)
		actual, given := strings.Fields(string(said))[1], install.WithBinary(e.Path)
		for _, p := range products {
			m := newMirror(t, p, p.program(version))
			path, err := m.engine(actual, given).Find(t.Context(), tfdeploy.EngineQuery{CacheDir: t.TempDir()})
			if p.binary != e.Name {
				wantError(t, err, "correct one of them", false)
				continue
			}
			if path != e.Path {
				t.Errorf("found %q, %v; want %s", path, err, e.Path)
			}
			m.wantInstalled(t, find(t, m.engine(version, given), t.TempDir()), 1)

			_, err = m.engine(version, install.WithBinary(e.Path+".missing")).Find(t.Context(), tfdeploy.EngineQuery{CacheDir: t.TempDir()})
			wantError(t, err, "correct the path", false)
		}
	})
}
