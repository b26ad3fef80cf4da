package explain

import "github.com/kernkiln/kernkiln/fatbin"

// gpus names an architecture's generation and, where one is well known, a product.
var gpus = map[int]string{
	10: "Tesla", 11: "Tesla", 12: "Tesla", 13: "Tesla", 20: "Fermi", 21: "Fermi",
	30: "Kepler", 32: "Kepler", 35: "Kepler: K40", 37: "Kepler: K80",
	50: "Maxwell", 52: "Maxwell: GTX 900", 53: "Maxwell: Jetson Nano",
	60: "Pascal: P100", 61: "Pascal: GTX 10", 62: "Pascal: Jetson TX2",
	70: "Volta: V100", 72: "Volta: Jetson Xavier", 75: "Turing: T4, RTX 20",
	80: "Ampere: A100", 86: "Ampere: A10, RTX 30", 87: "Ampere: Jetson Orin", 89: "Ada: L4, RTX 40",
	90: "Hopper: H100", 100: "Blackwell: B200", 103: "Blackwell: B300", 110: "Blackwell: Jetson Thor",
	120: "Blackwell: RTX 50", 121: "Blackwell: DGX Spark",
}

// commonGPUs are those of servers and desktops, in which a gap is worth a note.
var commonGPUs = []int{60, 61, 70, 75, 80, 86, 89, 90, 100, 120}

func described(arch fatbin.Arch) string {
	if name := gpus[arch.Number]; name != "" {
		return arch.String() + " (" + name + ")"
	}
	return arch.String()
}

// defaultArch is empty for a major release that is unknown.
func defaultArch(major int) string {
	return map[int]string{7: "sm_20", 8: "sm_20", 9: "sm_30", 10: "sm_30", 11: "sm_52", 12: "sm_52", 13: "sm_75"}[major]
}

// droppedIn is the first major release that no longer compiles for an architecture, or zero.
func droppedIn(arch fatbin.Arch) int {
	for _, drop := range []struct{ below, major int }{{20, 7}, {30, 9}, {35, 11}, {50, 12}, {75, 13}} {
		if arch.Number < drop.below {
			return drop.major
		}
	}
	return 0
}
