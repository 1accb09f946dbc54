package tf

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/acarl005/stripansi"
	"github.com/hashicorp/terraform-exec/tfexec"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/manent-deployer/tfdeploy/internal/fault"
)

// The commands in this file need no variable and touch no state, so terraform-exec can run them.

// Validate returns a module's errors, with advice if the sandbox is their cause. It runs the providers.
func (c CLI) Validate(ctx context.Context) (errs []fault.Diagnostic, advice string, err error) {
	var verdict *tfjson.ValidateOutput
	err = c.viaExec(ctx, fault.InitFailed, "the module could not be validated", func(tf *tfexec.Terraform) (err error) {
		verdict, err = tf.Validate(ctx)
		return err
	})
	if err != nil || verdict.Valid {
		return nil, "", err
	}
	outcome := new(Outcome)
	for _, d := range verdict.Diagnostics {
		if d.Severity != tfjson.DiagnosticSeverityError {
			continue
		}
		diagnostic := Diagnostic{Summary: d.Summary, Detail: d.Detail}
		if d.Range != nil {
			diagnostic.Range = *d.Range
		}
		outcome.Errors = append(outcome.Errors, diagnostic)
	}
	return Quote(new(fault.Error), outcome).Diagnostics, c.Advise(outcome), nil
}

// LockProviders writes checksums into the lock file.
type LockProviders struct {
	Platforms []string
	// Mirror is needed because this command ignores the one in the engine's configuration.
	Mirror string
}

// LockProviders runs `providers lock`.
func (c CLI) LockProviders(ctx context.Context, lock LockProviders) error {
	var options []tfexec.ProvidersLockOption
	if filepath.IsAbs(lock.Mirror) {
		options = append(options, tfexec.FSMirror(lock.Mirror))
	} else if lock.Mirror != "" {
		options = append(options, tfexec.NetMirror(lock.Mirror))
	}
	for _, platform := range lock.Platforms {
		options = append(options, tfexec.Platform(platform))
	}
	return c.viaExec(ctx, fault.LockFile, "the providers cannot be locked for "+strings.Join(lock.Platforms, ", "), func(tf *tfexec.Terraform) error {
		return tf.ProvidersLock(ctx, options...)
	})
}

func (c CLI) viaExec(ctx context.Context, code fault.Code, failure string, run func(*tfexec.Terraform) error) error {
	tf, err := tfexec.NewTerraform(c.Dir, c.Program.Path)
	if err != nil {
		return err
	}
	env := map[string]string{}
	for _, entry := range c.Env {
		name, value, _ := strings.Cut(entry, "=")
		env[name] = value
	}
	if err := tf.SetEnv(tfexec.CleanEnv(env)); err != nil {
		return err
	}
	place, err := c.awaitTurn(ctx, command{})
	if err == nil {
		defer place.Release()
		err = run(tf)
	}
	if err == nil {
		return nil
	} else if ctx.Err() != nil { // first, because such an error may panic when it is printed
		return fault.Stopped(ctx, "")
	}
	// The error ends with the engine's own words. terraform-exec cannot give `providers lock` the flag -no-color.
	plain := strings.NewReplacer("╷", "", "│ ", "", "╵", "").Replace(stripansi.Strip(err.Error()))
	ending, said, _ := strings.Cut(plain, "\n")
	outcome := &Outcome{Stream: Stream{Errors: []Diagnostic{{Summary: ending, Detail: said}}}}
	e := fault.New(code, "%s", failure)
	if outcome.Transient() {
		e.Code, e.Retryable = fault.InitFailed, true
	}
	return Quote(e, outcome)
}
