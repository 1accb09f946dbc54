// Command generate turns manent.proto into Go code. It stands in for protoc, so
// that the job needs nothing but Go.
package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"os"
	"os/exec"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/pluginpb"
)

const source = "manent.proto"

var generators = []string{
	"google.golang.org/protobuf/cmd/protoc-gen-go", // at the version of go.mod
	"google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2",
}

func main() {
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{}, SourceInfoMode: protocompile.SourceInfoStandard}
	files, err := compiler.Compile(context.Background(), source)
	if err != nil {
		log.Fatal(err)
	}
	request, err := proto.Marshal(&pluginpb.CodeGeneratorRequest{
		FileToGenerate: []string{source}, Parameter: new("paths=source_relative"),
		ProtoFile: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
	if err != nil {
		log.Fatal(err)
	}
	for _, generator := range generators {
		if err := run(generator, request); err != nil {
			log.Fatalf("%s: %v", generator, err)
		}
	}
}

func run(generator string, request []byte) error {
	command := exec.Command("go", "run", generator)
	command.Stdin, command.Stderr = bytes.NewReader(request), os.Stderr
	answer, err := command.Output()
	if err != nil {
		return err
	}
	var response pluginpb.CodeGeneratorResponse
	if err := proto.Unmarshal(answer, &response); err != nil {
		return err
	} else if response.Error != nil {
		return errors.New(response.GetError())
	}
	for _, file := range response.GetFile() {
		err = errors.Join(err, os.WriteFile(file.GetName(), []byte(file.GetContent()), 0o644))
	}
	return err
}
