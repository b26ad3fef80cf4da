package audit

import (
	"slices"
	"testing"
)

func TestOnlyModuleIDsAreRemoved(t *testing.T) {
	a := accidents{ids: []string{"_0cd29863_4_a_cu_table_4321"}}
	for _, c := range []struct {
		ours, theirs string
		same         bool
	}{
		{"_ZN36_GLOBAL__N__12345678_4_a_cu_9abcdef01kEPi", "_ZN38_GLOBAL__N__0cd29863_4_a_cu_table_43211kEPi", true},
		{"_ZL42def_module_id_str_12345678_4_a_cu_9abcdef0", "_ZL44def_module_id_str_0cd29863_4_a_cu_table_4321", true},
		{"_ZN36_GLOBAL__N__12345678_4_a_cu_9abcdef01kEPi", "_ZN38_GLOBAL__N__0cd29863_4_a_cu_table_43211kEPf", false},
		{"_Z1fILi1EN36_GLOBAL__N__12345678_4_a_cu_9abcdef01T", "_Z1fILi2EN38_GLOBAL__N__0cd29863_4_a_cu_table_43211T", false},
		{"mov r1_, _12345678_4_a_cu_9abcdef0", "mov r2_, _0cd29863_4_a_cu_table_4321", false},
	} {
		if ours, theirs := a.remove(c.ours), a.remove(c.theirs); (ours == theirs) != c.same {
			t.Errorf("%s became %s, and %s became %s", c.ours, ours, c.theirs, theirs)
		}
	}
}

func TestSpelledID(t *testing.T) {
	for _, ptx := range []string{
		".f32 _ZN31_INTERNAL_0cd29863_4_a_cu_table4gainE;",
		".entry _ZN3ns233_GLOBAL__N__0cd29863_4_a_cu_table1kEv(",
		".u32 __nv_static_22__0cd29863_4_a_cu_table_counter;",
	} {
		if got := spelledID(ptx); !slices.Equal(got, []string{"_0cd29863_4_a_cu_table"}) {
			t.Errorf("%s: got %q", ptx, got)
		}
	}
}
