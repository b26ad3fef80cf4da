package fatbin_test

import (
	"fmt"
	"log"

	"github.com/kernkiln/kernkiln/fatbin"
)

func Example() {
	file, err := fatbin.Open("libfoo.so")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	for _, image := range file.Images {
		if image.Kind != fatbin.KindCubin {
			continue
		}
		data, err := image.Data(nil)
		if err != nil {
			log.Fatal(err)
		}
		cubin, err := fatbin.ParseCubin(data)
		if err != nil {
			log.Fatal(err)
		}
		for _, kernel := range cubin.Kernels {
			fmt.Println(image.Arch, kernel.Name, kernel.Registers)
		}
	}
}
