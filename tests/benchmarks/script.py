"""The plain pandas and scikit-learn way: script.py svc|knn|tune|save|predict LIBRARY TABLE [MODEL]."""

import sys

import pandas as pd

job, library, table, *model_file = sys.argv[1:]
frame = pd.read_csv(table)
if job == "predict":
    import joblib

    model = joblib.load(model_file[0])
    pd.DataFrame({"prediction": model.predict(pd.get_dummies(frame))}).to_csv(sys.stdout, index=False)
    sys.exit()

from sklearn.metrics import classification_report  # noqa: E402
from sklearn.model_selection import GridSearchCV, StratifiedKFold, train_test_split  # noqa: E402
from sklearn.pipeline import make_pipeline  # noqa: E402
from sklearn.preprocessing import StandardScaler  # noqa: E402

if job == "knn":
    from sklearn.neighbors import KNeighborsClassifier as Model
elif library == "intelex-f32":
    from sklearnex.svm import SVC as Model
else:
    from sklearn.svm import SVC as Model

X = pd.get_dummies(frame.iloc[:, :-1]).astype("float32" if library == "intelex-f32" else "float64")
X_train, X_test, y_train, y_test = train_test_split(X, frame.iloc[:, -1], test_size=0.2, random_state=0)
model = make_pipeline(StandardScaler(), Model())
if job == "tune":
    grid = {"svc__C": [0.1, 0.3, 1, 3, 10, 30, 100], "svc__gamma": [0.003, 0.01, 0.03, 0.1, 0.3, 1]}
    model = GridSearchCV(model, grid, cv=StratifiedKFold(5, shuffle=True, random_state=0))
model.fit(X_train, y_train)
print(classification_report(y_test, model.predict(X_test)))
if job == "save":
    import joblib

    joblib.dump(model, model_file[0])
