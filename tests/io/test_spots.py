import pytest

from tfspectral import InputError
from tfspectral.io.spots import WhiteRegion, WhiteRegions, read_spots, write_spots


@pytest.mark.parametrize(
    "content",
    [
        "image,x,y,radius,400,410\nphotos/é.png,3,4,2.5,0.25,0.5\n".encode(),
        "Messung vom Montag\r\n;;;\r\nImage;X;Y;Radius (px);400 nm;410 nm;\r\n\r\n"
        "photos\\é.png;3;4;2,5;0,25;0,5;\r\n;;;;;\r\n".encode("cp1252"),
        "radius\t0.41\t0.4\ty\tx\timage\n2.5\t5E-1\t.25\t4.0\t3\tphotos/é.png\n".encode("utf-16"),
        '"image","x","y","radius","400","410"\n"photos/é.png", 3, 4,"2,5","0,25","0,5"\n'.encode("utf-8-sig"),
    ],
)
def test_every_way_of_saving_gives_one_table(tmp_path, content):
    (tmp_path / "spots.csv").write_bytes(content)
    table = read_spots(tmp_path / "spots.csv")
    [spot] = table.spots
    assert (spot.image, spot.x, spot.y, spot.radius) == (tmp_path / "photos/é.png", 3, 4, 2.5)
    assert (table.wavelengths.tolist(), spot.samples.tolist()) == ([400, 410], [0.25, 0.5])


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("a.png,3,,2,0.5", "row 3: y is empty"),
        ("a.png,3,four,2,0.5", "row 3: 'four'"),
        ("a.png,3,4,2,0,5", "row 3: it has 6 cells"),
    ],
)
def test_a_bad_row_is_named(tmp_path, row, message):
    (tmp_path / "spots.csv").write_text(f"image,x,y,radius,400\na.png,1,1,1,0.5\n{row}\n")
    with pytest.raises(InputError, match=message):
        read_spots(tmp_path / "spots.csv")


def test_rewriting_keeps_notes_and_starts_no_formula(tmp_path):
    (tmp_path / "spots.csv").write_text("image,x,y,radius,spectrum,Note\n=cmd.png,1,2,3,@s.txt,=1+1\n")
    write_spots(tmp_path / "again.csv", read_spots(tmp_path / "spots.csv"))
    assert (tmp_path / "again.csv").read_text().splitlines()[1] == "./=cmd.png,1,2,3,./@s.txt,'=1+1"
    assert read_spots(tmp_path / "again.csv").spots[0].image == tmp_path / "=cmd.png"


def test_white_regions_from_the_option_or_a_table(tmp_path):
    assert WhiteRegions("1,2,3,0.18").region(tmp_path / "a.png", False) == WhiteRegion(1, 2, 3, 0.18)
    (tmp_path / "white.csv").write_text("image;x;y;radius;level\na.png;5;6;7;18%\n")
    whites = WhiteRegions(tmp_path / "white.csv")
    assert whites.region(tmp_path / "a.png", False) == WhiteRegion(5, 6, 7, 0.18)
    with pytest.raises(InputError, match="no row"):
        whites.region(tmp_path / "b.png", False)
