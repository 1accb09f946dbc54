package diff

import "io"

// Redact cleans a text that may quote a plan. It hides the plan's sensitive values,
// and the old value of whatever now holds a sensitive variable.
func Redact(planJSON io.Reader, text string) (string, error) {
	p, err := readPlan(planJSON)
	if err != nil {
		return "", err
	}
	variables := new(learnt)
	variables.addVariables(p)
	return newCensor(p, Options{Secrets: variables}).learnt.redactor.Text(text), nil
}
