package page

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/kernkiln/kernkiln/fatbin"
	"github.com/kernkiln/kernkiln/internal/report"
)

// user works the page, from a section of its own, and writes down what it then sees.
const user = `<pre id="seen"></pre><script>
const $ = (id) => document.getElementById(id);
const note = (text) => $("seen").textContent += text + ";";
const names = () => note([...document.querySelectorAll("summary")].map((name) => name.textContent.slice(0, 5)).join());
const set = (id, field, value) => { $(id)[field] = value; $(id).dispatchEvent(new Event("input")); names(); };
names();
note($("kernels").rows[0].cells[4].textContent);
note(document.images.length);
note($("by-arch").innerText.replace(/\s+/g, " "));
$("sort-registers").click(); names();
set("search", "value", "LEAN"); set("search", "value", "");
set("arch", "value", "sm_90");
set("spilling", "checked", true);
</script>`

func TestInChromium(t *testing.T) {
	chromium, err := exec.LookPath("chromium")
	if err != nil {
		t.Skip("chromium is not on PATH")
	}
	sm80, sm90 := fatbin.Arch{Number: 80}, fatbin.Arch{Number: 90}
	r := &report.Report{Kernels: []*report.Kernel{
		{Name: "named</script><img/src=x>", Arch: sm80, Registers: 16, CodeBytes: 1024},
		{Name: "lean", Arch: sm90, Registers: 8, CodeBytes: 1024, SpillStores: new(int64(0)), SpillLoads: new(int64(0))},
		{Name: "heavy", Arch: sm90, Registers: 255, CodeBytes: 2048, SpillStores: new(int64(4)), SpillLoads: new(int64(8))},
	}}
	var text bytes.Buffer
	if err := Write(&text, "<img src=x>", r, Section{Title: "Extra", Body: user}); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	path := filepath.Join(dir, "report.html")
	if err := os.WriteFile(path, text.Bytes(), 0o666); err != nil {
		t.Fatal(err)
	}
	dom, err := exec.CommandContext(t.Context(), chromium, "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking",
		"--user-data-dir="+filepath.Join(dir, "profile"), "--dump-dom", "file://"+path).Output()
	if err != nil {
		t.Fatal(err)
	}
	const want = `<pre id="seen">named,lean,heavy;?;0;sm_90 3.0 KiB sm_80 1.0 KiB;heavy,named,lean;lean;heavy,named,lean;heavy,lean;heavy;`
	if got := regexp.MustCompile(`<pre id="seen">[^<]*`).Find(dom); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}
