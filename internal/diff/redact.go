package diff

import "io"

// Redact cleans a text that may quote a plan. It hides the plan's sensitive values,
// and the old value of whatever now holds a sensitive variable. Secrets that are known
// already go in the same pass, since hiding a part of one would let the rest through.
func Redact(planJSON io.Reader, text string, known ...string) (string, error) {
	p, err := readPlan(planJSON)
	if err != nil {
		return "", err
	}
	variables := new(learnt)
	variables.addVariables(p)
	all := &newCensor(p, Options{Secrets: variables}).learnt.redactor
	all.Add(known...)
	return all.Text(text), nil
}
