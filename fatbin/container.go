package fatbin

import (
	"bytes"
	"strings"
)

var fatbinMagic = []byte{0x50, 0xed, 0x55, 0xba}

// A fatbin is a header and a run of entries, each a header and a payload.
//
//	fatbin:  0 magic u32    4 version u16   6 header size u16   8 size of the entries u64
//	entry:   0 kind u16     4 header size u32   8 payload size u64   16 packed size u32
//	        20 offset of the options' span u32  28 arch u32   32 span of the name
//	        40 flags u64   56 unpacked size u64
//	span:    0 offset u32   4 size u32, of text within the entry's header
const (
	fatbinHeaderSize = 16
	entryHeaderSize  = 64
	spanSize         = 8

	flagOldCompression = 0x1000
	flagLZ4            = 0x2000
	flagZstd           = 0x8000
	flagObfuscated     = 0x10000
	flagArchSpecific   = 0x100000
	flagFamilySpecific = 0x200000

	maxArch = 999
)

var entryKinds = map[uint16]Kind{1: KindPTX, 2: KindCubin, 8: KindLTO}

// scanFatbins adds the images of a run of fatbins, each a copy of template with its own facts.
func (f *File) scanFatbins(data region, template Image) error {
	for offset := uint64(0); offset < data.size; {
		const window = 512
		head, err := data.read(offset, min(window, data.size-offset), "a fatbin header")
		if err != nil {
			return err
		}
		// Linkers pad between the fatbins of different objects.
		if padding := len(head) - len(bytes.TrimLeft(head, "\x00")); padding > 0 {
			offset += uint64(padding)
			continue
		}
		if !bytes.HasPrefix(head, fatbinMagic) {
			return corrupt("no fatbin starts at offset %d", data.base+offset)
		}
		if _, err := data.slice(offset, fatbinHeaderSize, "a fatbin header"); err != nil {
			return err
		}
		version, headerSize := le.Uint16(head[4:]), uint64(le.Uint16(head[6:]))
		if version != 1 || headerSize < fatbinHeaderSize {
			return corrupt("the fatbin at offset %d has version %d and a header of %d bytes; version 1 is known", data.base+offset, version, headerSize)
		}
		entries, err := data.slice(offset+headerSize, le.Uint64(head[8:]), "a fatbin")
		if err != nil {
			return err
		}
		f.fatbins++
		template.Fatbin = f.fatbins
		for at := uint64(0); at < entries.size; {
			image := template
			size, err := image.readEntry(region{entries.source, entries.base + at, entries.size - at})
			if err != nil {
				return err
			}
			f.Images = append(f.Images, &image)
			at += size
		}
		offset += headerSize + entries.size
	}
	return nil
}

// readEntry fills m from the entry at the start of rest, and returns the entry's length.
func (m *Image) readEntry(rest region) (uint64, error) {
	head, err := rest.read(0, entryHeaderSize, "an image header")
	if err != nil {
		return 0, err
	}
	headerSize, payloadSize := uint64(le.Uint32(head[4:])), le.Uint64(head[8:])
	arch, flags := le.Uint32(head[28:]), le.Uint64(head[40:])
	if headerSize < entryHeaderSize || arch > maxArch {
		return 0, corrupt("the image header at offset %d is damaged", rest.base)
	}
	if m.payload, err = rest.slice(headerSize, payloadSize, "an image"); err != nil {
		return 0, err
	}
	if head, err = rest.read(0, headerSize, "an image header"); err != nil {
		return 0, err
	}
	var sound bool
	if m.Source, sound = spanText(head, 32); !sound {
		return 0, corrupt("the name of the image at offset %d is damaged", rest.base)
	}
	if m.Kind = entryKinds[le.Uint16(head)]; m.Kind == "" {
		m.Kind = KindOther
	}
	if at := uint64(le.Uint32(head[20:])); at != 0 && (m.Kind == KindPTX || m.Kind == KindLTO) {
		m.Options, _ = spanText(head, at) // the code can be read without them
	}
	m.Arch.Number, m.Opaque = int(arch), flags&flagObfuscated != 0
	if flags&flagArchSpecific != 0 {
		m.Arch.Suffix = "a"
	} else if flags&flagFamilySpecific != 0 {
		m.Arch.Suffix = "f"
	}
	m.Size, m.StoredSize = int64(payloadSize), int64(payloadSize)

	ratio := uint64(maxLZ4Ratio)
	switch {
	case flags&flagZstd != 0:
		m.Compression, ratio = Zstd, maxZstdRatio
	case flags&flagLZ4 != 0:
		m.Compression = LZ4
	case flags&flagOldCompression != 0:
		m.Compression = Unsupported
		fallthrough
	default:
		return headerSize + payloadSize, nil
	}
	packed, unpacked := uint64(le.Uint32(head[16:])), le.Uint64(head[56:])
	if packed > payloadSize || unpacked > packed*ratio || unpacked == 0 {
		return 0, corrupt("the image at offset %d claims to unpack %d of its %d bytes to %d", rest.base, packed, payloadSize, unpacked)
	}
	m.payload.size, m.Size = packed, int64(unpacked)
	return headerSize + payloadSize, nil
}

// spanText follows the span at an offset of an entry's header, and reports whether it stays within that.
func spanText(header []byte, at uint64) (string, bool) {
	if at+spanSize > uint64(len(header)) {
		return "", false
	}
	offset, size := uint64(le.Uint32(header[at:])), uint64(le.Uint32(header[at+4:]))
	if size == 0 || offset+size > uint64(len(header)) {
		return "", size == 0
	}
	return strings.TrimSpace(string(cString(header[offset:][:size]))), true
}
