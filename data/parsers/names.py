"""What a column's name indicates about its content, in English and Chinese."""

import re

_POSTCODES = "zip zipcode postcode postal plz 邮编 邮政编码 郵遞區號"
_DATES = "date datetime timestamp time dt sold listed closed 日期 时间 時間 成交日 交易日"
_PRICES = "price prices saleprice soldprice value rent consideration psf psm ppsf ppsm ppsqm ppsqft 价 價 租金"
_OTHER_MONEY = (
    "cost fee fees amount amt salary wage income revenue tax taxes duty levy commission loan mortgage deposit payment "
    "premium discount valuation assessed assessment appraisal appraised asking "
    "金额 金額 费 費 税 稅 佣金 首付 月供 贷款"
)
_SIZES = (
    "area size sqft sqm sf sq ft footage surface space acres acreage hectares length width height weight volume "
    "quantity qty 面积 面積 平米 平方 数量"
)


def split_name(name: str) -> list[str]:
    """Return the lower-case words of a column name: `houseID_2` gives house, id and 2."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)]


def contains_keyword(name: str, keywords: str) -> bool:
    """Match the space-separated `keywords`: an English one as a whole word, a Chinese one as a substring."""
    words = split_name(name)
    return any(keyword in words if keyword.isascii() else keyword in name for keyword in keywords.split())


def ends_with_keyword(name: str, keywords: str) -> bool:
    """Match `keywords` at the end of `name`: `buyer_zip` is a postcode, and `zip_median_income` is not."""
    words = [word for word in split_name(name) if not word.isdigit()]
    ending = words[-2:] if words[-1:] in (["code"], ["no"], ["number"], ["num"], ["on"], ["at"]) else words[-1:]
    return any(keyword in ending if keyword.isascii() else name.endswith(keyword) for keyword in keywords.split())


def is_postcode_name(name: str) -> bool:
    return ends_with_keyword(name, _POSTCODES)


def is_date_name(name: str) -> bool:
    if is_money_name(name) or is_size_name(name) or contains_keyword(name, "units count number items days"):
        return False
    return contains_keyword(name, "date 日期") or ends_with_keyword(name, f"{_DATES} created updated")


def is_price_name(name: str) -> bool:
    return contains_keyword(name, _PRICES)


def is_money_name(name: str) -> bool:
    return is_price_name(name) or contains_keyword(name, _OTHER_MONEY)


def is_size_name(name: str) -> bool:
    """Return whether `name` is a physical size or a quantity. `price_per_sqft` is not."""
    return contains_keyword(name, _SIZES) and not is_money_name(name) and not contains_keyword(name, "per 每")
