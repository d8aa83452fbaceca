package call

import (
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/tiktoken-go/tokenizer/codec"
)

func samples(t *testing.T) map[string]string {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(first, last rune) string {
		var text strings.Builder
		for range 1500 {
			text.WriteRune(first + random.Int32N(last-first+1))
		}
		return text.String()
	}
	file := func(path string) string {
		data, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(data[:min(len(data), 12_000)])
	}
	noise := make([]byte, 1500)
	var numbers, listing strings.Builder
	for i := range noise {
		noise[i] = byte(random.Int())
	}
	for i := range 200 {
		fmt.Fprintf(&numbers, "%d, %.4f\n", random.Int32(), random.Float64())
		fmt.Fprintf(&listing, "-rwxr-xr-x  1 root root %7d Jan %2d 06:44 lib%x.so.%d\n", random.IntN(1e6), i%28, random.IntN(1e4), i%7)
	}
	binary, _ := render(string(noise))
	return map[string]string{
		"prose":          file("../../LICENSE"),
		"Go":             file("text.go"),
		"YAML":           file("../../config/crd/toolcrib.dev_tools.yaml"),
		"go.sum":         file("../../go.sum"),
		"digits":         pick('0', '9'),
		"numbers":        numbers.String(),
		"listing":        listing.String(),
		"hex":            hex.EncodeToString(noise),
		"spaced hex":     fmt.Sprintf("% x", noise),
		"base64":         base64.StdEncoding.EncodeToString(noise),
		"random lower":   pick('a', 'z'),
		"random upper":   pick('A', 'Z'),
		"random ASCII":   pick(' ', '~'),
		"binary":         binary,
		"DNA":            strings.Map(func(r rune) rune { return rune("acgt"[r%4]) }, pick('0', '7')),
		"yes":            strings.Repeat("y\n", 500),
		"one letter":     strings.Repeat("a", 1000),
		"rules":          strings.Repeat("+--------+========+\n├── ██████░░░░ ──┤\n", 40),
		"emoji":          pick('😀', '🙏'),
		"joined emoji":   strings.Repeat("👩‍👩‍👧‍👦🏳️‍🌈", 50),
		"Chinese":        "测试失败：无法连接到数据库服务器，请检查网络配置以及防火墙规则。编译器在第三个模块中发现了未定义的变量，构建过程已经终止。",
		"Traditional":    "測試失敗：無法連線到資料庫伺服器，請檢查網路設定以及防火牆規則。編譯器在第三個模組中發現了未定義的變數，建置過程已經終止。",
		"Japanese":       "テストに失敗しました。データベースサーバーに接続できません。ネットワークの設定と権限を確認してから、もう一度実行してください。",
		"Korean":         "테스트에 실패했습니다. 데이터베이스 서버에 연결할 수 없습니다. 네트워크 설정과 권한을 확인한 뒤 다시 실행하십시오.",
		"Russian":        "Тест завершился ошибкой: не удалось подключиться к серверу базы данных. Проверьте настройки сети и повторите попытку.",
		"Hindi":          "परीक्षण विफल रहा: डेटाबेस सर्वर से संपर्क नहीं हो सका। नेटवर्क की जाँच करें और फिर से प्रयास करें।",
		"Thai":           "การทดสอบล้มเหลว ไม่สามารถเชื่อมต่อกับเซิร์ฟเวอร์ฐานข้อมูลได้ โปรดตรวจสอบเครือข่ายแล้วลองอีกครั้ง",
		"punctuation":    pick(0x21, 0x2F),
		"Finnish":        "Testi epäonnistui: tietokantapalvelimeen ei saatu yhteyttä. Tarkista verkkoasetukset ja palomuurin säännöt, ja suorita komento uudelleen.",
		"Indonesian":     "Pengujian gagal karena tidak dapat tersambung ke peladen basis data. Periksa pengaturan jaringan, kemudian jalankan kembali perintahnya.",
		"rare ideograph": pick('\U00020000', '\U00020FFF'),
	}
}

// Run with -v for the ratios that the docs give.
func TestEstimateIsAtOrAboveRealCounts(t *testing.T) {
	tokenizers := []*codec.Codec{codec.NewO200kBase(), codec.NewCl100kBase()}
	for name, text := range samples(t) {
		estimate, ratios := EstimateTokens(text), ""
		for _, tokenizer := range tokenizers {
			count, err := tokenizer.Count(text)
			if err != nil || estimate < count || estimate > len(text) {
				t.Errorf("%s: estimated %d for %d bytes, and %s counts %d (%v)", name, estimate, len(text), tokenizer.GetName(), count, err)
			}
			if common := name == "prose" || name == "Go" || name == "YAML"; common && estimate > 2*count {
				t.Errorf("%s: estimated %d for %d, which wastes over half of a budget", name, estimate, count)
			}
			ratios += fmt.Sprintf(" %.2f", float64(estimate)/float64(count))
		}
		t.Logf("%-15s%s", name, ratios)
	}
}
