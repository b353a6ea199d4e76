"""The peers of `fitflow inspect` and `fitflow predict`, as plain scripts.

python benchmarks/stock_commands.py inspect FILE
python benchmarks/stock_commands.py predict|explain FILE MODEL
"""

import sys

import pandas as pd

command, path, *model = sys.argv[1:]
table = pd.read_csv(path)
if command == "inspect":
    import pandera.pandas as pandera

    print(pandera.infer_schema(table), table.describe(include="all"), table.corr(numeric_only=True).price)
else:
    import lightgbm

    x = table.drop(columns="price").astype({"district": "category"})
    results = lightgbm.Booster(model_file=model[0]).predict(x, pred_contrib=command == "explain")
    table.join(pd.DataFrame(results)).to_csv("stock.csv", index=False)
